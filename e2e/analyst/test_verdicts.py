"""How far a false-positive verdict reaches, and what a host's page says, through the command line and the API."""

import csv
import json
from datetime import UTC, datetime, timedelta
from typing import Any

from analyst.stage import Stage

COLUMNS = "start,duration,proto,src_ip,src_port,dst_ip,dst_port,src_bytes,dst_bytes,src_packets,dst_packets"
# The simulated week ends before this.
NEXT_MONDAY = datetime(2026, 1, 12, 9, tzinfo=UTC)


def calls(client: str, server: str, port: int, day: int, count: int, sent: int = 900) -> list[str]:
    """About one connection a minute."""
    rows = []
    for call in range(count):
        start = NEXT_MONDAY + timedelta(days=day, seconds=60 * call + call * call % 7)
        rows.append(f"{start.isoformat()},0.3,tcp,{client},{50000 + call},{server},{port},{sent},600,6,5")
    return rows


class Verdicts(Stage):
    def simulate(self, *options: str) -> list[str]:
        """Returns the desktops, in order of their first Kerberos request."""
        self.spoor("simulate", "--days=7", "--output=week.csv", *options)
        with (self.directory / "week.csv").open() as week:
            return list(dict.fromkeys(row["src_ip"] for row in csv.DictReader(week) if row["dst_port"] == "88"))

    def detect(self, rows: list[str]) -> list[Any]:
        (self.directory / "day.csv").write_text("\n".join([COLUMNS, *rows]))
        printed = self.spoor("detect", "--state=state", "--output=json", "day.csv")
        return [json.loads(line) for line in printed.splitlines()]

    def items(self) -> list[Any]:
        return [
            json.loads(line) for line in self.spoor("triage", "--state=state", "list", "--output=json").splitlines()
        ]

    def test_dismissing_an_agent_covers_its_server_and_no_other(self) -> None:
        first, second, victim, *_ = self.simulate("--hosts=30", "--attack=none")
        self.spoor("detect", "--state=state", "week.csv")
        agent = self.detect(calls(first, "198.51.100.50", 443, 0, 50))[-1]
        self.spoor("triage", "--state=state", "false-positive", agent["id"])

        alerts = self.detect(calls(second, "198.51.100.50", 443, 1, 50) + calls(victim, "203.0.113.9", 443, 1, 50))
        self.assertEqual({host for alert in alerts for host in alert["hosts"]}, {victim})

    def test_no_review_item_repeats_the_evidence_of_a_campaign(self) -> None:
        self.simulate("--hosts=120")
        self.spoor("detect", "--state=state", "week.csv")
        edges: dict[str, set[str]] = {"campaign": set(), "review": set()}
        for item in self.items():
            for edge in item["evidence"]:
                edges[item["subject"]].add(f"{edge['client']} {edge['server']} {edge['port']}")
        self.assertTrue(edges["campaign"] and edges["review"])
        self.assertEqual(edges["campaign"] & edges["review"], set())

    def test_a_hosts_page_has_the_true_last_day_and_the_true_port(self) -> None:
        upload = calls("10.0.0.5", "203.0.113.9", 443, 0, 1, sent=142_000_000)
        self.detect(upload + calls("10.0.0.5", "198.51.100.7", 50050, 2, 4, sent=89_500))
        self.start()
        graph = self.call("GET", "hosts/10.0.0.5")[1]["graph"]
        with self.subTest("the last day"):
            self.assertIn(("Sent to the outside", 358_000), [(row["name"], row["today"]) for row in graph["habits"]])
        with self.subTest("the port"):
            self.assertEqual([contact["port"] for contact in graph["contacts"]], [50050, 443])
