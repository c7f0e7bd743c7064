"""No one message holds up an output, and whatever cannot be delivered shows."""

import json
import socket
import sqlite3
import time
from contextlib import closing
from typing import Any

from analyst.adversity import Adversity
from analyst.stage import eventually


class Outbox(Adversity):
    def queue_test_alert(self) -> str:
        return str(self.call("POST", "test-alert")[1]["message_id"])

    def siem(self) -> Any:
        return self.status()["outputs"]["siem"]

    def queue_as_the_first_release(self, *bodies: str) -> None:
        """Spoor must be stopped."""
        with closing(sqlite3.connect(self.directory / "state/campaigns.sqlite")) as database, database:
            rows = [(f"old-{number}", body) for number, body in enumerate(bodies, 1)]
            database.executemany("INSERT INTO outbox (destination, id, body) VALUES ('siem', ?, ?)", rows)

    def old_alert(self, revision: int, **fields: object) -> str:
        lists = ["stages", "techniques", "evidence", "actions", "merged", "assets", "users", "actors", "signals"]
        alert = {"id": "old", "revision": revision, "time": "2026-01-02T03:04:05Z", "hosts": ["10.0.0.5"]}
        words = {"score": 0.9, "severity": "high", "summary": "Signs of a test.", "tenant": "acme"}
        return json.dumps({**dict.fromkeys(lists, ()), **alert, **words, **fields})

    def test_an_alert_that_the_server_trips_over_is_set_aside_shown_and_sent_after_a_restart(self) -> None:
        offered: list[bytes] = []
        arrived: list[bytes] = []
        mended = False

        def trip_over_the_first(_: str, body: bytes) -> tuple[int, bytes]:
            offered.append(body)
            if body == offered[0] and not mended:
                return 500, b""
            arrived.append(body)
            return 200, b""

        outputs = [self.webhook(self.server(trip_over_the_first))]
        self.start(outputs=outputs)
        first = self.queue_test_alert()
        self.queue_test_alert()
        eventually("the second alert gets past", lambda: arrived, 25)
        eventually("the first shows", lambda: "set aside" in (self.siem()["problem"] or ""), 10)
        self.assertIn("500", self.siem()["problem"])
        self.assertEqual([item["id"] for item in self.call("GET", "set-aside")[1]["items"]], [first])

        self.kill()
        mended = True
        self.start(outputs=outputs)
        eventually("the first arrives", lambda: offered[0] in arrived, 10)
        eventually("the problem is gone", lambda: (self.siem()["count"], self.siem()["problem"]) == (0, None), 10)

    def test_an_unreadable_row_stays_a_problem_until_it_is_discarded_and_old_rows_keep_their_ids(self) -> None:
        receiver = self.receiver()
        self.start()
        self.kill()
        self.queue_as_the_first_release("{", self.old_alert(2))
        self.start(outputs=[self.webhook(receiver.url)])
        [(_, headers, _)] = eventually("the row behind it arrives", lambda: receiver.posts, 10)
        self.assertEqual(headers["webhook-id"], "old-2")
        eventually("the delivery is noted", lambda: self.siem()["last_success"], 10)
        self.assertIn("unreadable", self.siem()["problem"])
        [item] = self.call("GET", "set-aside")[1]["items"]
        self.assertEqual(self.call("DELETE", f"set-aside/{item['number']}")[0], 204)
        self.assertIsNone(self.siem()["problem"])

    def start_with_udp_output(self, *rows: str) -> socket.socket:
        server = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        server.bind(("127.0.0.1", 0))
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        server.settimeout(10)
        self.start()
        self.kill()
        self.queue_as_the_first_release(*rows)
        url = f"udp://127.0.0.1:{server.getsockname()[1]}"
        self.start(outputs=[{"name": "siem", "type": "syslog", "url": url, "format": "json"}])
        return server

    def test_an_alert_too_large_for_a_datagram_arrives_shortened(self) -> None:
        server = self.start_with_udp_output(self.old_alert(1, actions=["Look closely at this host."] * 5000))
        alert = json.loads(server.recv(1 << 16).partition(b" campaign - ")[2])
        self.assertEqual((alert["id"], alert["hosts"], alert["summary"]), ("old", ["10.0.0.5"], "Signs of a test."))
        self.assertEqual(len(alert["actions"]) + alert["shortened"]["/actions"], 5000)

    def test_datagrams_go_out_quickly_and_in_order_and_wait_for_a_closed_port(self) -> None:
        revisions = range(1, 101)
        server = self.start_with_udp_output(*map(self.old_alert, revisions))
        started = time.monotonic()
        arrived = [json.loads(server.recv(1 << 16).partition(b" campaign - ")[2])["revision"] for _ in revisions]
        self.assertLess(time.monotonic() - started, 10)
        self.assertEqual(arrived, list(revisions))
        eventually("they are noted", lambda: self.siem()["count"] == 0, 20)
        server.close()
        self.queue_test_alert()
        eventually("the closed port shows", lambda: self.siem()["problem"], 10)
        self.assertEqual(self.siem()["count"], 1)


class Tenants(Adversity):
    def test_two_with_the_same_traffic_share_no_id_in_any_format(self) -> None:
        self.write_intelligence()
        self.write_flows(range(1, 2))

        def alert(tenant: str, format: str) -> str:
            return self.spoor("detect", f"--tenant={tenant}", f"--output={format}", "--intel=intel.json", "flows.csv")

        ours, theirs = (json.loads(alert(tenant, "json")) for tenant in ("acme", "globex"))
        self.assertNotEqual(ours["id"], theirs["id"])
        self.assertEqual(ours["message_id"], f"{ours['id']}-{ours['revision']}")
        for format in ("cef", "leef", "ocsf"):
            self.assertIn(ours["message_id"], alert("acme", format))
            self.assertNotIn(ours["id"], alert("globex", format))
