"""A rule hides what the analyst saw, and no more."""

from datetime import UTC, datetime, timedelta

from analyst.incident import HEADER, Incident
from analyst.stage import eventually
from analyst.visitor import Visitor

RULE = {"reason": "expected", "expires": (datetime.now(UTC) + timedelta(1)).isoformat()}
ALARM: dict[str, object] = {"type": "endpoint", "host": "10.0.0.1", "description": "LSASS was read", "confidence": 0.9}


class Suppression(Incident):
    def form_for(self, id: str) -> tuple[Visitor, str]:
        visitor = Visitor(self.url, self.token("triage"))
        return visitor, visitor.open(f"/campaigns/{id}").links["Suppress…"]

    def test_the_prefilled_rule_leaves_other_hosts_and_ports_to_alert(self) -> None:
        id = self.detect_one_campaign()
        self.start()
        visitor, link = self.form_for(id)
        visitor.press(visitor.open(link), "Suppress", reason="Our sandbox")
        self.assertEqual(self.state(id), "suppressed")
        self.kill()

        self.detect(("10.0.0.2", "203.0.113.1", 4444), start="2026-03-01T03:00:00Z")
        self.start()
        self.assertEqual(self.state(id), "open")

    def test_a_suppressed_scanner_alerts_when_it_calls_a_listed_server(self) -> None:
        probes = [
            f"2026-03-01T00:{n // 60:02}:{n % 60:02}Z,0,6,10.0.0.1,50000,10.0.{1 + n // 250}.{1 + n % 250},445,60,0,1,0"
            for n in range(1500)
        ]
        (self.directory / "scan.csv").write_text("\n".join([HEADER, *probes]))
        self.spoor("detect", "--state=state", "--tenant=acme", "scan.csv")
        id = self.spoor("triage", "--state=state", "list").split()[0]
        self.start()
        visitor, link = self.form_for(id)
        visitor.press(visitor.open(link), "Suppress", reason="Our scanner")
        self.assertEqual(self.state(id), "suppressed")
        self.kill()

        self.detect(("10.0.0.1", "203.0.113.1", 443))
        self.start()
        self.assertEqual(self.state(id), "open")

    def test_an_endpoint_alarm_breaks_through_a_rule_for_its_host_and_reaches_the_siem(self) -> None:
        id, siem = self.detect_one_campaign(), self.receiver()
        self.start(outputs=[{"name": "siem", "type": "webhook", "url": siem.url, "token": self.secret("key", "key")}])
        self.ok("POST", "suppressions", RULE | {"host": "10.0.0.1"})
        self.assertEqual(self.state(id), "suppressed")
        self.send(ALARM)
        self.assertEqual(self.state(id), "open")
        eventually("the SIEM hears", lambda: any(b"LSASS" in body for _, _, body in siem.posts))

        self.assertIn(
            'the endpoint alarm "LSASS was read"', self.command("suppressions", "add", id, "--reason=A drill")
        )
        self.assertEqual(self.state(id), "suppressed")
        self.assertIn("A drill", self.command("suppressions"))
        self.send(ALARM | {"description": "Shadow copies were deleted"})
        self.assertEqual(self.state(id), "open")

    def test_a_rule_for_one_site_leaves_the_same_address_at_another(self) -> None:
        id = self.detect_one_campaign()
        self.start()
        self.ok("POST", "suppressions", RULE | {"host": "10.0.0.1", "site": 2})
        self.assertEqual(self.state(id), "open")
        self.ok("POST", "suppressions", RULE | {"host": "10.0.0.1", "site": 0})
        self.assertEqual(self.state(id), "suppressed")

    def test_a_widened_rule_is_not_saved_until_what_it_hides_has_been_shown(self) -> None:
        self.detect(("10.0.0.1", "203.0.113.1", 443), ("10.0.0.2", "203.0.113.2", 443))
        self.start()
        ids = [item["id"] for item in self.ok("GET", "campaigns")["items"]]
        visitor, link = self.form_for(ids[0])
        page = visitor.open(link)
        self.assertIn("Would leave the queue now: 1", page.text)

        page = visitor.press(page, "Suppress", reason="Lab", host="10.0.0.0/24", peer="")
        self.assertIn("Would leave the queue now: 2", page.text)
        preview = self.ok("POST", "suppressions/preview", [RULE | {"host": "10.0.0.0/24"}])
        self.assertCountEqual([item["id"] for item in preview["hidden"]["items"]], ids)
        self.assertIn("Leaving the queue: 1", self.command("suppressions", "preview", ids[0]))
        self.assertEqual(self.ok("GET", "suppressions")["items"], [])
        visitor.press(page, "Suppress")
        self.assertEqual([self.state(id) for id in ids], ["suppressed"] * 2)
