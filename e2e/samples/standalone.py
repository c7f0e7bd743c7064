"""The state directory of `spoor detect` and `spoor run`, and the alerts that follow from it."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from analyst.stage import eventually
from faults.process import Json

from samples import malware, office, traffic
from samples.api import Api
from samples.commands import spoor, spoor_bytes
from samples.files import write_archive, write_bytes, write_json, write_json_lines, write_sql, write_text
from samples.neighbours import neighbours
from samples.office import FIRST_SHIFT, HISTORY_END, SECOND_SHIFT, Office
from samples.tenant import NAME, SECRET, Tenant
from samples.traffic import Flow, at

LISTED_ACTOR = [
    {"id": "indicator--1", "pattern": f"[ipv4-addr:value = '{office.OLDER_CONTROL_SERVER}']"},
    {"id": "threat-actor--1", "name": "Simulated Otter"},
    {
        "id": "relationship--1",
        "relationship_type": "indicates",
        "source_ref": "indicator--1",
        "target_ref": "threat-actor--1",
    },
]


def write(sample: Path, scratch: Path) -> None:
    scratch.mkdir()
    with neighbours() as url:
        history = History(sample, scratch, url)
        history.live_through()
        history.save()
        history.record_following_days()


class History:
    def __init__(self, sample: Path, scratch: Path, neighbours_url: str) -> None:
        self.sample, self.scratch, self.state = sample, scratch, scratch / "state"
        self.output, self.weights = sample / "standalone", sample / "weights.safetensors"
        self.office = Office(scratch)
        outputs = [
            {"name": "siem", "type": "webhook", "url": f"{neighbours_url}/down", "token": SECRET},
            {"name": "pager", "type": "webhook", "url": f"{neighbours_url}/rejecting", "token": SECRET},
        ]
        self.settings: Json = {
            "outputs": outputs,
            "containment": {"mode": "approval", "soar": {"url": f"{neighbours_url}/down", "token": SECRET}},
            "assets": [{"range": f"{self.office.newer_victim}/32", "name": "Payroll", "protected": True}],
            "retentionDays": 500,
        }

    def live_through(self) -> None:
        """`spoor run` takes the flows that are held back, so the last run must be one of `spoor detect`."""
        first = self._write_input(self.scratch / "first", at(-99), FIRST_SHIFT)
        assets = ["address,name,owner,criticality", f"{self.office.first_victim},ada-pc,Finance,high"]
        write_text(first / "assets.csv", "\n".join([*assets, "10.250.0.0/16,Databases,,critical"]))
        write_json(first / "actor.json", {"type": "bundle", "objects": LISTED_ACTOR})
        malware_model = self.sample / "malware"
        attribution = [f"--malware-model={malware_model}", f"--malware-reports={malware_model}/reports.jsonl"]
        self._detect(self.state, first, "--assets=assets.csv", "--intel=actor.json", *attribution)
        items = self._items(self.state)
        with Tenant(self.scratch / "first-shift", self.weights) as tenant:
            run = tenant.start_all_in_one(self.state, self.settings)
            self._judge(tenant.api, items)
            tenant.wait_until_graph_is_told()
            run.stop()

        self._detect(self.state, self._write_input(self.scratch / "second", FIRST_SHIFT, SECOND_SHIFT))
        with Tenant(self.scratch / "second-shift", self.weights) as tenant:
            run = tenant.start_all_in_one(self.state, self.settings)
            self._suppress_and_contain(tenant.api)
            eventually("the pager rejects", lambda: tenant.api.call("GET", "status")["outputs"]["pager"]["problem"])
            run.stop()

        last = self._write_input(self.scratch / "last", SECOND_SHIFT, HISTORY_END, self.office.misdated_flows())
        self._detect(self.state, last)
        # A verdict from the command line also stays in the outbox, until the next `spoor run`.
        licence = _campaign(self._items(self.state), self.office.licensed[2], office.LICENCE_CHECK.port)
        self._triage(self.state, "false-positive", licence)

    def _judge(self, api: Api, items: list[Json]) -> None:
        for host in self.office.licensed[:2]:
            api.judge(_campaign(items, host, office.LICENCE_CHECK.port), "false-positive", "The licence client")
        api.judge(_campaign(items, self.office.first_victim, 443), "true-positive", "Phished")
        api.judge(_campaign(items, self.office.newer_victim, office.IMPLANT.port), "true-positive", "An implant")
        reviews = [item for item in items if item["subject"] == "review"]
        dumps = [item for item in reviews if item["evidence"][0]["port"] == office.DATABASE_PORT]
        others = [item for item in reviews if item not in dumps]
        assert dumps and others, "the review queue lacks a database dump, or something harmless"
        for item in dumps:
            api.judge(item["id"], "true-positive", "Nobody may dump that database")
        api.judge(others[0]["id"], "false-positive", "Routine")
        scan = _campaign(items, office.SCANNER, 8080)
        api.judge(scan, "true-positive", "A mistake, which is taken back")
        api.call("DELETE", f"campaigns/{scan}/verdict")

    def _suppress_and_contain(self, api: Api) -> None:
        # A rule lasts a year at most. The campaign that it hides has no later news, so its end raises no alert.
        expires = (datetime.now(UTC) + timedelta(days=365)).isoformat()
        rules: list[Json] = [
            {"host": office.SCANNER, "behaviour": "scan", "reason": "Our scanner"},
            {"peer": "192.0.2.128/25", "port": 873, "reason": "The backup provider"},
        ]
        for rule in rules:
            api.call("POST", "suppressions", rule | {"expires": expires})
        # `spoor detect` only records requests. A new user's reset waits for an analyst, and a new stage alerts.
        misuse = {"type": "identity", "description": "Misused account", "host": self.office.older_victim}
        for user, tactic in (("alan", "credential-access"), ("edsger", "initial-access"), ("barbara", "discovery")):
            api.call("POST", "events", misuse | {"user": user, "tactics": [tactic], "time": at(6, 20).isoformat()})
        pending = [request for request in api.items("requests?limit=500") if request["state"] == "pending"]
        api.call("POST", f"requests/{pending[0]['number']}/approve")
        api.call("POST", f"requests/{pending[1]['number']}/reject")
        api.call("POST", "test-alert")

    def save(self) -> None:
        # The backup has the latest checkpoint byte for byte, and the previous one is of the same kind.
        others = [file for file in self.state.iterdir() if file.suffix != ".checkpoint"]
        write_archive(self.output / "other-files.tar.gz", others)
        write_bytes(self.output / "backup.tar.zst", spoor_bytes("backup", f"--state={self.state}"))
        write_sql(self.output / "campaigns.sql.gz", self.state)
        write_json(self.output / "settings.json", self.settings)

        # Unlike `spoor run`, the graph service answers from the checkpoint without taking the flows that are held back.
        state = self._restore("described")
        hosts = [
            *traffic.desktops(self.office.flows),
            *office.LAPTOP_ADDRESSES,
            "fd00::11",
            "10.240.0.80",
            "10.241.0.1",
        ]
        with Tenant(self.scratch / "describing", self.weights) as tenant:
            tenant.start_nats()
            tenant.start_graph(state)
            tenant.start_correlation(state, self.settings)
            tenant.wait_until_graph_is_told()
            answers = tenant.api.describe(hosts)
            waiting = tenant.waiting_messages()
            assert waiting["siem"] > 1 and waiting["pager"] > 1 and waiting["/soar"] == 1
        write_json(self.output / "api.json.gz", answers)
        assert answers["status"]["detector"]["phase"] == "Detecting"
        assert all(answers["status"]["campaigns"].get(view) for view in ("confirmed", "dismissed", "suppressed"))
        assert any(answer.get("merged") for answer in answers.values()), "no campaigns have merged"

    def record_following_days(self) -> None:
        following = self._write_input(self.output / "following", HISTORY_END, at(99))
        write_text(following / "intel.txt", f"{office.DORMANT_PEER}\n{office.VISITOR}\n")

        def alerts_from(state: Path) -> str:
            return self._detect(state, following, "--intel=intel.txt")

        state = self._restore("continued")
        write_text(self.output / "triage-before.txt", self._triage(state, "list"))
        alerts = alerts_from(state)
        write_text(self.output / "alerts.jsonl", alerts)
        write_text(self.output / "triage-after.txt", self._triage(state, "list"))
        assert alerts_from(self._restore("repeated")) == alerts, "a second run gives other alerts"

        untaught = self._restore("untaught")
        for item in self._items(untaught):
            if item["verdict"]:
                self._triage(untaught, "undo", item["id"])
        taught_hosts, untaught_hosts = _named_hosts(alerts), _named_hosts(alerts_from(untaught))
        assert self.office.licensed[3] in untaught_hosts - taught_hosts, "the false positives hide nothing"
        assert self.office.dumpers[2] in taught_hosts - untaught_hosts, "the true positives find nothing"
        assert self.office.first_victim in taught_hosts, "the intrusion raises no further alert"
        assert self.office.bystander in taught_hosts, "the dormant edge is not remembered"
        assert office.VISITOR in alerts, "the visitor is not remembered"

    def _write_input(self, directory: Path, after: datetime, until: datetime, extra: list[Flow] | None = None) -> Path:
        flows = traffic.ending(self.office.flows, after, until) + (extra or [])
        write_text(directory / "logs/flows.csv.gz", traffic.as_csv(flows))
        names = [name for name in self.office.names() if after < name[0] <= until]
        for kind, as_log, share in (("dns", traffic.zeek_dns, names[0::2]), ("ssl", traffic.zeek_ssl, names[1::2])):
            if share:
                write_text(directory / f"logs/{kind}.log", as_log(share))
        events = self.office.events(malware.implant_hash(self.sample))
        dated = [event | {"time": time.isoformat()} for time, event in events if after < time <= until]
        write_json_lines(directory / "events.jsonl", dated)
        return directory

    def _detect(self, state: Path, directory: Path, *options: str) -> str:
        fixed = [f"--state={state}", f"--tenant={NAME}", "--output=json", "--events=events.jsonl"]
        return spoor("detect", *fixed, f"--model={self.weights}", *options, "logs", directory=directory)

    def _triage(self, state: Path, *arguments: str) -> str:
        return spoor("triage", f"--state={state}", *arguments)

    def _restore(self, name: str) -> Path:
        state = self.scratch / name
        spoor_bytes("restore", f"--state={state}", stdin=(self.output / "backup.tar.zst").read_bytes())
        return state

    def _items(self, state: Path) -> list[Json]:
        return [json.loads(line) for line in self._triage(state, "list", "--output=json").splitlines()]


def _campaign(items: list[Json], host: str, port: int) -> str:
    """The id of the campaign in which the host calls that port."""
    for item in items:
        edges = [(evidence["client"]["address"], evidence["port"]) for evidence in item["evidence"]]
        if item["subject"] == "campaign" and (host, port) in edges:
            return str(item["id"])
    raise AssertionError(f"{host} raised no campaign on port {port}")


def _named_hosts(alerts: str) -> set[str]:
    return {host for line in alerts.splitlines() for host in json.loads(line)["hosts"]}
