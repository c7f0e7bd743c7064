"""The API does what its document says, for those who may."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any

import jsonschema
import openapi_spec_validator

from analyst.incident import HEADER
from analyst.stage import Stage, eventually


class Api(Stage):
    def campaigns_of(self, hosts: int) -> list[str]:
        return [item["id"] for item in self.call("GET", "campaigns")[1]["items"] if len(item["assets"]) == hosts]

    def test_each_operation_admits_only_its_scope(self) -> None:
        self.start()
        admitted = {"read": {"read", "triage"}, "triage": {"triage"}, "events": {"events"}}
        for path, operations in self.call("GET", "openapi.json")[1]["paths"].items():
            for method, operation in operations.items():
                for needed in (name for way in operation["security"] for name in way):
                    for scope in (None, *admitted):
                        status, _ = self.call(method.upper(), path.removeprefix("/api/v1/"), scope=scope)
                        refusal = None if scope in admitted[needed] else 403 if scope else 401
                        self.assertEqual(status if status in (401, 403) else None, refusal, (method, path, scope))

    def test_an_incident_from_event_to_containment_follows_the_document(self) -> None:
        receiver, key = self.receiver(), self.secret("key", "a key")
        soar = {"url": f"{receiver.url}/soar", "token": key}
        output = {"name": "siem", "type": "webhook", "url": f"{receiver.url}/siem", "token": key}
        self.start(outputs=[output], containment={"mode": "approval", "soar": soar})
        document, used = self.call("GET", "openapi.json")[1], {"getDocument"}
        openapi_spec_validator.validate(document)

        def call(method: str, path: str, body: object = None, scope: str = "triage", **values: object) -> Any:
            operation = document["paths"][f"/api/v1/{path}"][method.lower()]
            status, answer = self.call(method, path.format(**values), body, scope)
            self.assertLess(status, 300, answer)
            for content in operation["responses"][str(status)].get("content", {}).values():
                jsonschema.validate(answer, content["schema"] | {"components": document["components"]})
            used.add(operation["operationId"])
            return answer

        [id] = self.raise_campaigns(range(1, 2))
        call("PUT", "assets", b"address,name,criticality\n10.0.0.1,payroll,critical\n")
        event = {"type": "endpoint", "time": "2026-03-01T01:00:00Z", "host": "10.0.0.1", "user": "ada"}
        call("POST", "events", event | {"description": "A macro ran", "tactics": ["execution"]}, "events")
        campaign = call("GET", "campaigns/{id}", id=id)
        self.assertEqual(campaign["stages"], ["execution", "command-and-control"])
        self.assertEqual(campaign["assets"][0]["name"], "payroll")
        self.assertEqual(call("GET", "hosts/{address}", address="10.0.0.1")["graph"]["outside_servers"], 1)

        call("PUT", "campaigns/{id}/verdict", {"judgement": "true-positive"}, id=id)
        requests = {each["action"]: each["number"] for each in call("GET", "requests")["items"]}
        call("POST", "requests/{number}/reject", number=requests["reset-credential"])
        call("POST", "requests/{number}/retry", number=requests["reset-credential"])
        call("POST", "requests/{number}/approve", number=requests["isolate-host"])
        [sent] = eventually("the SOAR hears", lambda: [body for path, _, body in receiver.posts if path == "/soar"])
        self.assertEqual(json.loads(sent)["target"], "10.0.0.1")
        test = call("POST", "test-alert")["message_id"]
        eventually("the test arrives", lambda: any(headers["webhook-id"] == test for _, headers, _ in receiver.posts))

        receiver.shutdown()
        receiver.server_close()
        call("POST", "requests/{number}/approve", number=requests["block-address"])
        call("POST", "requests/{number}/recall", number=requests["block-address"])
        call("DELETE", "campaigns/{id}/verdict", id=id)

        rules = call("GET", "campaigns/{id}/suggested-rules", id=id)["items"]
        self.assertEqual(call("POST", "suppressions/preview", rules)["hidden"]["count"], 1)
        expires = (datetime.now(UTC) + timedelta(1)).isoformat()
        numbers = [
            call("POST", "suppressions", rule | {"reason": "lab", "expires": expires})["number"] for rule in rules
        ]
        self.assertEqual((call("GET", "campaigns")["items"], len(call("GET", "suppressions")["items"])), ([], 2))
        call("DELETE", "suppressions/{number}", number=numbers[0])
        with closing(sqlite3.connect(self.directory / "state/campaigns.sqlite", 60)) as database, database:
            database.execute("INSERT INTO outbox (destination, id, not_before, body) VALUES ('siem', 'cut', 1, '{')")
        [unreadable] = call("GET", "set-aside")["items"]
        call("DELETE", "set-aside/{number}", number=unreadable["number"])
        rows = [f"2026-03-01T05:00:00Z,1,6,10.0.0.{n},50000,203.0.113.99,443,900,900,9,9" for n in (2, 3, 4)]
        (self.directory / "flows.csv").write_text("\n".join([HEADER, *rows]))
        self.spoor("replay", f"--to={self.udp}", "flows.csv")
        [trio] = eventually("three hosts are one campaign", lambda: self.campaigns_of(3))
        call("POST", "campaigns/{id}/split", {"hosts": ["10.0.0.2"]}, id=trio)
        call("POST", "campaigns/{id}/remove-hosts", {"hosts": ["10.0.0.3"], "note": "a sandbox"}, id=trio)
        for path in ("campaigns", "status", "audit", "assets"):
            call("GET", path, scope="read")
        self.assertEqual(len(used), sum(map(len, document["paths"].values())))

        reach = [f"--url={self.url}", "--token-file=state/triage.token"]
        self.assertIn(id, self.spoor("alerts", *reach))
        self.assertIn("A macro ran", self.spoor("alerts", "show", id, *reach))
        self.assertIn("Learning", self.spoor("status", *reach))
        self.assertIn("dismissed", self.spoor("alerts", "false-positive", id, *reach))
