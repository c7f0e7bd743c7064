"""What the separate services keep on their volumes and in NATS, and what they say to each other."""

import base64
import json
import shutil
from datetime import datetime
from pathlib import Path

from analyst.stage import eventually
from faults.process import Json

from samples import spool, traffic
from samples.commands import spoor
from samples.files import write_archive, write_json, write_json_lines, write_sql, write_text
from samples.neighbours import neighbours
from samples.office import IMPLANT, LICENCE_CHECK
from samples.tenant import Tenant
from samples.traffic import WEB, Flow, at, seconds

LISTED_PEER = "203.0.113.50"
LAST_STEP_END = at(0, 10)
SUBJECTS = {"flows.batch", "flows.backfill", "flows.names", "flows.tick", "flows.verdict", "flows.lease"}


def write(sample: Path, scratch: Path) -> None:
    with neighbours(f"{LISTED_PEER}\n") as url, Tenant(scratch, sample / "weights.safetensors") as tenant:
        morning = Morning(sample, tenant, url)
        morning.send_through_every_input()
        morning.judge_and_ask()
        morning.stop_in_an_outage()
        morning.restart_and_record()


class Morning:
    """The first hours of a small tenant."""

    def __init__(self, sample: Path, tenant: Tenant, neighbours_url: str) -> None:
        self.sample, self.output, self.tenant, self.neighbours_url = sample, sample / "services", tenant, neighbours_url
        self.graph_volume, self.correlation_volume = tenant.directory / "graph", tenant.directory / "correlation"
        self.settings: Json = {"feeds": [{"name": "blocklist", "type": "file", "url": f"{neighbours_url}/list.txt"}]}

        simulated = traffic.simulate("--hosts=10", "--days=0.25", "--attack=none", "--one-way", "--seed=2")
        self.licensed, self.victim, self.late_victim, self.listed = traffic.desktops(simulated)[:4]
        self.flows = [
            *simulated,
            *LICENCE_CHECK.repeat(self.licensed, "198.18.0.7", at(0, 7.1), 0.5, 10),
            *IMPLANT.repeat(self.victim, "203.0.113.10", at(0, 7.2), 0.5, 5),
            WEB.call(self.listed, LISTED_PEER, at(0, 7.5)),
            *spool.unusual_flows(at(0, 8.6)),
            *IMPLANT.repeat(self.late_victim, "203.0.113.20", at(0, 9.3), 1, 5),
            *traffic.sweep_under_way(LAST_STEP_END),
            *IMPLANT.repeat(self.listed, "203.0.113.10", at(0, 10.1), 0.3, 5),
        ]
        self.sent: list[Flow] = []

        self.nats = tenant.start_nats()
        self.listener = tenant.connect_to_nats()
        self.listener.listen_to_questions()
        self.ingest, self.inference = tenant.start_ingest(), tenant.start_inference()
        self.graph = tenant.start_graph(self.graph_volume)
        self.correlation = tenant.start_correlation(self.correlation_volume, self.settings)

    def send_through_every_input(self) -> None:
        tenant = self.tenant
        link = [f"--to={tenant.ingest_url}", f"--token-file={tenant.token_file}"]
        spoor("forward", *link, "--backfill", "-", stdin=traffic.as_csv(self._take(at(0), at(0, 7))))
        tenant.post_log(traffic.zeek_dns([(at(0, 7), "203.0.113.10", "control.example")]))
        tenant.post_log(traffic.zeek_ssl([(at(0, 7), LISTED_PEER, "listed.example")]))
        tenant.post_log(traffic.as_csv(self._take(at(0, 7), at(0, 8))))

        branch = [WEB.call(self.victim, "198.51.100.80", at(0, 8))]
        tenant.post_log(traffic.as_csv(branch), site=3)
        self.sent += branch

        spoor("replay", f"--to={tenant.ingest_udp}", "-", stdin=traffic.as_csv(self._take(at(0, 8.01), at(0, 8.4))))
        self._wait_for_graph()

        spooled, directory = self._take(at(0, 8.5), at(0, 9)), tenant.directory / "spool"
        spool.fill(tenant, directory, self.neighbours_url, spooled)
        shutil.copytree(directory, self.sample / "forwarder/spool")
        write_text(self.sample / "forwarder/flows.jsonl.gz", _as_spoor_prints(spooled))
        forwarder = spool.start_forwarder(tenant, directory, tenant.ingest_url, spool.any_udp_address())
        eventually("the spool is delivered", lambda: spool.health(forwarder)["bytes"] == 0)
        forwarder.stop()
        self._wait_for_graph()

    def judge_and_ask(self) -> None:
        api = self.tenant.api

        def campaign_of(host: str) -> str | None:
            for item in api.items("campaigns"):
                if host in api.call("GET", f"campaigns/{item['id']}")["hosts"]:
                    return str(item["id"])
            return None

        eventually("intelligence is matched", lambda: campaign_of(self.listed))
        licence = eventually("the licence client alerts", lambda: campaign_of(self.licensed))
        implant = eventually("the implant alerts", lambda: campaign_of(self.victim))
        api.judge(implant, "false-positive", "A mistake, which is taken back")
        api.call("DELETE", f"campaigns/{implant}/verdict")
        api.judge(licence, "false-positive", "The licence client")
        api.judge(implant, "true-positive", "An implant")
        lease = {"type": "lease", "host": self.victim, "machine": "02:00:5e:10:00:01", "time": at(0, 9).isoformat()}
        api.call("POST", "events", lease)
        self.tenant.wait_until_graph_is_told()
        self._wait_for_graph()

        hosts = [self.licensed, self.victim, f"{self.victim}?site=3", self.listed, "10.9.9.9"]
        write_json(self.output / "api.json.gz", api.describe(hosts))
        write_json_lines(self.sample / "nats/questions.jsonl.gz", self.listener.questions())

    def stop_in_an_outage(self) -> None:
        """The graph is told to stop in the middle of a batch, with inference and NATS gone. It finishes alone."""
        self.correlation.stop()
        self.inference.stop()
        last_batch = self._take(at(0, 9), LAST_STEP_END + seconds(0.5))
        self.tenant.post_log(traffic.as_csv(last_batch))
        eventually("the graph waits for inference", lambda: self.graph.report()["graph"]["inferenceProblem"])
        streams = self.tenant.connect_to_nats()
        self.saved_at = {stream: streams.last_sequence(stream) for stream in ("FLOWS", "FINDINGS")}
        self.ingest.kill()
        self.nats.stop()
        self.graph.stop()

        write_archive(self.output / "graph.tar.gz", self.graph_volume.iterdir())
        write_archive(self.output / "correlation.tar.gz", self.correlation_volume.iterdir())
        write_sql(self.output / "campaigns.sql.gz", self.correlation_volume)

    def restart_and_record(self) -> None:
        tenant = self.tenant
        tenant.start_nats()
        streams = tenant.connect_to_nats()
        self.inference.start()
        self.graph.start()
        restored = self.graph.report()["graph"]["detector"]
        assert restored["flows"] == len(self.sent), "the checkpoint lacks the last batch"

        def unpublished() -> int:
            return streams.last_sequence("FINDINGS") - self.saved_at["FINDINGS"]

        eventually("the checkpoint's findings are published", unpublished)
        printed_before = (tenant.directory / "correlation.out").read_text()
        self.correlation.start()
        self.ingest.start()
        self._wait_for_graph()
        summary = {"last_sequences": self.saved_at, "unpublished_findings": unpublished(), "detector": restored}
        write_json(self.output / "checkpoint.json", summary)

        tenant.post_log(traffic.as_csv(self._take(LAST_STEP_END + seconds(0.5), at(0, 10.5))))
        self.ingest.kill()
        self._wait_for_graph()
        self.graph.stop()
        findings = list(streams.stored("FINDINGS"))
        last_finding = json.loads(base64.b64decode(findings[-1]["payload"]))
        eventually("the last finding is stored", lambda: tenant.api.has_finding(last_finding["id"]))
        self.correlation.stop()
        printed = (tenant.directory / "correlation.out").read_text()
        write_text(self.output / "alerts.jsonl", printed.removeprefix(printed_before))

        messages = list(streams.stored("FLOWS"))
        assert {message["subject"] for message in messages} >= SUBJECTS
        write_json_lines(self.sample / "nats/FLOWS.jsonl.gz", messages)
        write_json_lines(self.sample / "nats/FINDINGS.jsonl.gz", findings)
        write_json_lines(self.sample / "nats/KV_templates.jsonl", streams.stored("KV_templates"))
        write_text(self.sample / "nats/decoded-flows.jsonl.gz", _as_spoor_prints(self.sent))

    def _take(self, after: datetime, until: datetime) -> list[Flow]:
        flows = traffic.ending(self.flows, after, until)
        self.sent += flows
        return flows

    def _wait_for_graph(self) -> None:
        def has_read_everything() -> bool:
            report = self.graph.report()["graph"]
            return bool(report["detector"]["flows"] == len(self.sent) and report["backlog"] == 0)

        eventually("the graph has every flow", has_read_everything)


def _as_spoor_prints(flows: list[Flow]) -> str:
    return spoor("flows", "-", stdin=traffic.as_csv(flows))
