"""No one message blocks a stream, and a service that waits at one says so."""

import json
import os
import socket
import sqlite3
import subprocess
import unittest
from contextlib import closing
from typing import Any
from urllib.request import Request

from analyst.adversity import fetch, hold_connections
from analyst.stage import SPOOR, eventually, free_port

from faults.process import DIRECT, Json, Process, Service
from faults.rig import Rig
from faults.site import TOKEN


def finding(name: str, client: str, server: str, behaviour: str = "beacon", words: int = 1) -> bytes:
    """As Spoor 0.1.0 sends it."""
    time, host = "2026-03-01T00:00:00Z", {"site": 0, "address": client}
    evidence: Json = {"time": time, "behaviour": behaviour, "technique": "T1071", "raised_by": "model", "proto": 6}
    evidence |= {"description": "sign " * words, "client": host, "server": {"site": 0, "address": server}, "port": 443}
    evidence |= {"server_names": [], "shared_peer": False, "probability": 0.9, "attention": 0.5}
    evidence |= {"reasons": [], "flows": []}
    fields = {"id": name, "kind": "compromise", "time": time, "host": host, "score": 0.92, "evidence": [evidence]}
    return json.dumps(fields | {"pattern": []}).encode()


class Streams(Rig):
    def setUp(self) -> None:
        super().setUp()
        self.start()
        self.graph, self.correlation = self.services["graph"], self.services["correlation"]

    def publish(self, subject: str, payload: bytes, format: int = 1) -> None:
        """Returns once the stream has stored it."""
        head = f"NATS/1.0\r\nSpoor-Format: {format}\r\n\r\n".encode()
        command = f"HPUB {subject} stored {len(head)} {len(head) + len(payload)}\r\n".encode()
        with socket.create_connection(self.links["ingest"].targets[0], 60) as server, server.makefile("rb") as lines:
            server.sendall(b'CONNECT {"headers":true}\r\nSUB stored 1\r\n' + command + head + payload + b"\r\n")
            self.assertNotIn(b"error", next(line for line in lines if line.startswith(b"{")))

    def alerts(self, name: str = "correlation") -> list[Any]:
        return [json.loads(line) for line in (self.directory / f"{name}.out").read_text().split("\n")[:-1]]

    def await_alert_on(self, host: str) -> None:
        eventually(f"{host} alerts", lambda: any(host in alert["hosts"] for alert in self.alerts()), 20)

    def health(self, service: Service, query: str = "") -> int:
        return fetch(f"http://{service.monitor}/healthz{query}")[0]

    def change_database(self, statement: str) -> None:
        with closing(sqlite3.connect(self.directory / "state/campaigns.sqlite", 60)) as database:
            database.execute(statement)

    @unittest.skipUnless(os.geteuid() == 0, "only root can mount a file system with no room for a file")
    def test_a_large_merge_needs_no_temporary_directory(self) -> None:
        scratch = self.directory / "scratch"
        scratch.mkdir()
        # SQLite would pass over a read-only directory, and find this machine's own.
        subprocess.run(["mount", "-t", "tmpfs", "-o", "nr_inodes=1", "spoor-test", scratch], check=True)
        self.addCleanup(lambda: subprocess.run(["umount", scratch], check=True))
        self.correlation.stop()
        self.correlation.command[:0] = ["env", f"SQLITE_TMPDIR={scratch}", f"TMPDIR={scratch}"]
        self.correlation.start()
        self.publish("findings", finding("first", "10.0.0.1", "203.0.113.1"))
        for number in range(30):
            self.publish("findings", finding(f"later{number}", "10.0.0.2", "203.0.113.2", words=600))
        self.publish("findings", finding("hop", "10.0.0.1", "10.0.0.2", "lateral-movement"))
        self.publish("findings", finding("last", "10.0.0.3", "203.0.113.3"))
        self.await_alert_on("10.0.0.3")
        eventually("they have merged", lambda: self.correlation.report()["correlation"]["openCampaigns"] == 2, 20)
        self.assertEqual(self.correlation.metric("spoor_correlation_set_aside_total"), 0)

    def test_a_finding_that_fails_alone_is_set_aside_and_alerts_once_the_cause_is_gone(self) -> None:
        refuse = "WHEN NEW.host = '10.0.0.1' BEGIN SELECT RAISE(ABORT, 'a fault of this finding'); END"
        self.change_database(f"CREATE TRIGGER fault BEFORE INSERT ON findings {refuse}")
        self.publish("findings", finding("a", "10.0.0.1", "203.0.113.1"))
        self.publish("findings", finding("b", "10.0.0.2", "203.0.113.2"))
        self.await_alert_on("10.0.0.2")
        eventually("it says why", lambda: "of this finding" in (self.correlation.report()["streamProblem"] or ""), 20)
        self.assertEqual(self.correlation.metric("spoor_correlation_set_aside_total"), 1)
        self.assertEqual(self.health(self.correlation), 200)

        self.correlation.stop()
        self.change_database("DROP TRIGGER fault")
        self.correlation.start()
        self.await_alert_on("10.0.0.1")
        eventually("the problem is gone", lambda: not self.correlation.report()["streamProblem"], 20)

    def test_a_database_that_takes_nothing_is_waited_for_and_is_not_healthy(self) -> None:
        for table in ("findings", "outbox"):
            self.change_database(
                f"CREATE TRIGGER no_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'no'); END"
            )
        self.publish("findings", finding("a", "10.0.0.1", "203.0.113.1"))
        eventually("it is unhealthy", lambda: self.health(self.correlation) == 503, 10)
        self.change_database("DROP TRIGGER no_findings")
        self.change_database("DROP TRIGGER no_outbox")
        self.await_alert_on("10.0.0.1")
        self.assertEqual(self.correlation.metric("spoor_correlation_set_aside_total"), 0)
        eventually("it is healthy", lambda: self.health(self.correlation) == 200, 10)

    def test_damaged_messages_are_kept_and_reported(self) -> None:
        self.publish("findings", b"not a finding")
        self.publish("flows.verdict", b"not a verdict")
        for service in (self.graph, self.correlation):
            self.await_problem(service, "set aside")
        self.assertEqual([path.read_bytes() for path in self.directory.glob("state/set-aside/*")], [b"not a verdict"])
        self.publish("findings", finding("a", "10.0.0.1", "203.0.113.1"))
        self.await_alert_on("10.0.0.1")

    def await_problem(self, service: Service, words: str) -> None:
        eventually(f"{service.name} says so", lambda: words in (service.report().get("streamProblem") or ""), 15)

    def test_both_services_wait_at_a_newer_message_and_say_so(self) -> None:
        for service, subject in ((self.graph, "flows.tick"), (self.correlation, "findings")):
            self.publish(subject, b"from the future", format=99)
            for _ in range(2):
                self.await_problem(service, "newer release")
                self.assertEqual((self.health(service), self.health(service, "?probe=liveness")), (503, 200))
                service.stop()
                service.start()

    def test_namesakes_in_two_namespaces_are_told_apart(self) -> None:
        self.publish("findings", finding("a", "10.0.0.1", "203.0.113.1"))
        nats = f"--nats-url=nats://{self.links['correlation'].address}"
        for name in ("east", "west"):
            serve = ["serve", "correlation", nats, "--tenant=acme", f"--state={name}", "--monitor=127.0.0.1:0"]
            self.own(Process(self.directory, name, "env", f"SPOOR_NAMESPACE={name}", SPOOR, *serve))
        eventually("both alert", lambda: self.alerts("east") and self.alerts("west"), 20)
        [east], [west] = self.alerts("east"), self.alerts("west")
        self.assertNotEqual(east["id"], west["id"])
        self.assertEqual([east["namespace"], west["namespace"]], ["east", "west"])

    def test_idle_connections_keep_no_shipper_from_ingest(self) -> None:
        host, port = self.links["forwarder"].targets[0]
        with hold_connections(f"{host}:{port}", [b"", b"POST /v1"], 1000):
            request = Request(f"http://{host}:{port}/v1/health", headers={"Authorization": f"Bearer {TOKEN}"})
            with DIRECT.open(request, timeout=10) as reply:
                self.assertEqual(reply.status, 200)

    def test_idle_connections_use_up_none_of_the_descriptors_that_inference_needs(self) -> None:
        address = f"127.0.0.1:{free_port()}"
        inference = self.own(Service(self.directory, "crowded", "serve", "inference", f"--listen={address}"))
        with hold_connections(address, [b""], 1000):
            host, port = address.split(":")
            with socket.create_connection((host, int(port)), 10) as client:
                client.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
                self.assertTrue(client.recv(1))
            self.assertLess(len(os.listdir(f"/proc/{inference.child.pid}/fd")), 300)
