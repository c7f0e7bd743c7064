"""Containment spares what is protected, and no request is a dead end."""

import subprocess
from typing import Any

from analyst.incident import Incident, Soar
from analyst.stage import SPOOR, eventually
from analyst.visitor import Visitor

PROTECTED = [{"range": "10.0.0.1", "name": "dc01", "protected": True}]


class Containment(Incident):
    def setUp(self) -> None:
        super().setUp()
        self.campaign = self.detect_one_campaign()
        self.soar = self.enterContext(Soar())
        self.addCleanup(self.soar.shutdown)

    def settings(self, mode: str, *actions: str, **others: object) -> dict[str, object]:
        soar = {"url": self.soar.url, "token": self.secret("key", "a key")}
        return {"mode": mode, "soar": soar, "actions": actions or ["isolate-host"]} | others

    def confirm(self) -> Any:
        return self.ok("PUT", f"campaigns/{self.campaign}/verdict", {"judgement": "true-positive"})

    def requests(self) -> list[Any]:
        return list(reversed(self.ok("GET", "requests")["items"]))

    def states(self) -> list[str]:
        return [f"{request['target']} {request['state']}" for request in self.requests()]

    def test_a_protected_machine_stays_protected_at_its_new_address_and_across_a_restart(self) -> None:
        self.start(assets=PROTECTED, containment=self.settings("automatic"))
        lease = {"type": "lease", "machine": "02:00:5e:10:00:01"}
        self.send({**lease, "host": "10.0.0.1", "time": "2026-03-01T00:00:00Z"})
        self.send({**lease, "host": "10.0.0.7", "time": "2026-03-01T02:00:00Z"})
        self.kill()
        self.start(assets=PROTECTED, containment=self.settings("automatic"))
        [asset] = self.confirm()["assets"]
        self.assertEqual(self.states(), ["10.0.0.7 protected"])
        self.assertEqual((asset["name"], asset["protected"]), ("dc01", True))

    def test_whoever_is_leased_a_victims_address_is_not_isolated_in_its_place(self) -> None:
        self.start(containment=self.settings("approval"))
        self.confirm()
        lease = {"type": "lease", "host": "10.0.0.1"}
        self.send({**lease, "machine": "victim", "time": "2026-03-01T00:00:00Z"})
        self.assertEqual(self.states(), ["10.0.0.1 pending"])
        self.send({**lease, "machine": "bystander", "time": "2026-03-02T00:00:00Z"})
        self.assertEqual(self.states(), ["10.0.0.1 cancelled"])

    def test_recommended_actions_leave_what_is_protected_alone(self) -> None:
        assets = [*PROTECTED, {"range": "203.0.113.1", "protected": True}]
        self.start(assets=assets, containment={"protectedUsers": ["breakglass"]})
        self.send(*({"type": "logon", "host": "10.0.0.1", "user": user} for user in ("CORP\\breakglass", "ada")))
        actions = self.ok("GET", f"campaigns/{self.campaign}")["actions"]
        harmful = [action for action in actions if action.startswith(("Isolate", "Block", "Reset"))]
        self.assertEqual(harmful, ["Reset the passwords of ada and end their sessions."])

    def test_a_queued_reset_is_not_sent_once_its_user_is_protected(self) -> None:
        self.soar.status = 503
        self.start(containment=self.settings("automatic", "reset-credential"))
        self.send({"type": "logon", "host": "10.0.0.1", "user": "ada"})
        self.confirm()
        eventually("it has been tried", lambda: self.soar.refused)
        self.kill()

        self.soar.status = 200
        self.start(containment=self.settings("automatic", "reset-credential", protectedUsers=["Ada"]))
        eventually("it has left the queue", lambda: self.states() != ["ada approved"])
        self.assertEqual((self.states(), self.soar.taken), (["ada protected"], []))

    def test_a_dry_run_waits_for_an_analyst_once_the_mode_is_real(self) -> None:
        self.start(containment=self.settings("dry-run"))
        self.confirm()
        self.assertEqual(self.states(), ["10.0.0.1 dry-run"])
        self.kill()
        self.start(containment=self.settings("automatic"))
        self.assertEqual(self.states(), ["10.0.0.1 pending"])
        self.command("requests", "approve", "1")
        eventually("the SOAR has it", lambda: self.soar.taken)

    def test_a_protected_request_waits_for_an_analyst_once_the_protection_ends(self) -> None:
        self.start(containment=self.settings("automatic"))
        self.ok("PUT", "assets", PROTECTED)
        self.confirm()
        self.assertEqual(self.states(), ["10.0.0.1 protected"])
        self.ok("PUT", "assets", [])
        self.assertEqual(self.states(), ["10.0.0.1 pending"])

    def test_spoor_triage_makes_requests_in_the_tenants_own_mode(self) -> None:
        self.start(containment=self.settings("automatic"))
        self.kill()
        # It also says whether the model could use the verdict, which does not matter here.
        subprocess.run(
            [SPOOR, "triage", "--state=state", "true-positive", self.campaign], cwd=self.directory, check=False
        )
        self.start(containment=self.settings("automatic"))
        self.assertIn(self.states(), (["10.0.0.1 approved"], ["10.0.0.1 sent"]))
        [(_, sent)] = eventually("the SOAR has it", lambda: self.soar.taken)
        self.assertEqual(sent["tenant"], "acme")

    def test_a_request_that_the_soar_refuses_fails_in_plain_sight_and_can_be_retried(self) -> None:
        self.soar.status = 422
        self.start(containment=self.settings("automatic"))
        self.confirm()
        eventually("the refusal is known", lambda: self.ok("GET", "status")["outputs"]["/soar"]["problem"])
        self.assertEqual(self.states(), ["10.0.0.1 failed"])
        self.assertIn("422", self.command("requests"))
        self.kill()
        self.start(containment=self.settings("automatic"))
        self.assertIn("422", self.ok("GET", "status")["outputs"]["/soar"]["problem"])
        visitor = Visitor(self.url, self.token("triage"))
        page = visitor.open(f"/campaigns/{self.campaign}")
        self.assertIn("the server answered 422", page.text)

        self.soar.status = 200
        visitor.press(page, "Retry")
        eventually("it is sent", lambda: self.states() == ["10.0.0.1 sent"])
        self.assertNotEqual(self.soar.taken[0][0], self.soar.refused[0][0], "a SOAR would drop it as a repeat")

    def test_no_answer_about_one_target_holds_up_the_other_requests(self) -> None:
        self.soar.answers = {"10.0.0.1": (404, b"no such\r\n\x1bdevice" + b" ." * 9000), "203.0.113.1": (503, b"busy")}
        self.start(containment=self.settings("automatic", "isolate-host", "block-address", "reset-credential"))
        self.send({"type": "logon", "host": "10.0.0.1", "user": "ada"})
        self.confirm()
        expected = ["10.0.0.1 failed", "203.0.113.1 approved", "ada sent"]
        eventually("each has gone its own way", lambda: self.states() == expected)
        unknown, busy, _ = self.requests()
        self.assertRegex(unknown["problem"], r"^the server answered 404: no such device[ .]{1,400}$")
        self.assertEqual(busy["problem"], "the server answered 503: busy")

    def test_a_soar_that_answers_404_to_everything_is_waited_for(self) -> None:
        self.soar.status = 404
        self.start(containment=self.settings("automatic", "isolate-host", "block-address"))
        self.confirm()
        eventually("both say why", lambda: all("404" in request.get("problem", "") for request in self.requests()))
        self.soar.status = 200
        eventually("both are sent", lambda: self.states() == ["10.0.0.1 sent", "203.0.113.1 sent"])

    def test_a_rejected_machine_is_not_isolated_at_its_next_address(self) -> None:
        self.start(containment=self.settings("approval"))
        self.confirm()
        self.ok("POST", "requests/1/reject")
        self.kill()
        self.start(containment=self.settings("automatic"))
        lease = {"type": "lease", "machine": "02:00:5e:10:00:01"}
        self.send({**lease, "host": "10.0.0.1", "time": "2026-03-01T00:00:00Z"})
        self.send({**lease, "host": "10.0.0.7", "time": "2026-03-01T02:00:00Z"})
        self.assertEqual(self.states(), ["10.0.0.7 rejected"])

    def test_a_refused_verdict_leads_back_to_its_campaign(self) -> None:
        self.start()
        visitor = Visitor(self.url, self.token("triage"))
        self.confirm()
        page = f"/campaigns/{self.campaign}"
        refusal = visitor.open(page, {"judgement": "false-positive", "version": "n0"})
        self.assertEqual((refusal.status, refusal.links.get("Back to the campaign")), (409, page))

    def test_a_request_that_cannot_be_delivered_says_why(self) -> None:
        self.soar.status = 403
        self.start(containment=self.settings("automatic"))
        self.confirm()
        eventually("the failure is known", lambda: self.ok("GET", "status")["outputs"]["/soar"]["problem"])
        self.assertIn("403", self.requests()[0].get("problem", ""))
        self.soar.status = 200
        eventually("it is sent", lambda: self.states() == ["10.0.0.1 sent"])

    def test_a_decision_from_a_stale_page_is_refused_with_the_colleagues_name(self) -> None:
        self.start(containment=self.settings("approval"))
        self.confirm()
        visitor = Visitor(self.url, self.token("triage"))
        stale = visitor.open(f"/campaigns/{self.campaign}")
        self.ok("POST", "requests/1/reject")
        refusal = visitor.press(stale, "Approve")
        self.assertIn("rejected, as decided by triage token", refusal.text)
        self.assertEqual((refusal.status, self.states()), (409, ["10.0.0.1 rejected"]))
        visitor.press(visitor.open("/audit"), "Ask again")
        self.assertEqual(self.states(), ["10.0.0.1 pending"])


class AssetTables(Incident):
    def setUp(self) -> None:
        super().setUp()
        self.start()

    def upload(self, *lines: str) -> tuple[int, Any]:
        return self.call("PUT", "assets", "\n".join(lines).encode())

    def test_a_column_that_may_mean_protection_is_read_or_refused_by_name(self) -> None:
        for heading in ("Protected (Y/N)", "Do not isolate?", "is_protected"):
            self.upload(f"IP,{heading}", "10.0.0.1,Y", "10.0.0.2,N")
            self.assertEqual([asset["protected"] for asset in self.ok("GET", "assets")["items"]], [True, False])
        for heading in ("Isolate", "Protcted", "Unprotected"):
            status, answer = self.upload(f"IP,{heading}", "10.0.0.1,Y")
            self.assertEqual(status, 400)
            self.assertIn(heading, answer["error"])
        _, answer = self.upload("IP,Rack", "10.0.0.1,4")
        self.assertEqual(answer, {"assets": 1, "protected": 0, "ignored_columns": ["Rack"]})

    def test_a_stray_quote_is_refused_with_its_line(self) -> None:
        status, answer = self.upload("ip,name", "10.0.0.1,a", '10.0.0.2,"b', "10.0.0.3,c", "10.0.0.4,d", "10.0.0.5,e")
        self.assertEqual(status, 400, answer)
        self.assertIn("line 3 has a quote", answer["error"])

    def test_a_table_of_hashes_with_a_stray_quote_is_refused_too(self) -> None:
        rows = [f"{digit * 64},{note}" for digit, note in zip("abc", ("fine", '"stray', "lost"), strict=True)]
        (self.directory / "hashes.csv").write_text("\n".join(["sha256,note", *rows]))
        virustotal = self.receiver()
        command = [str(SPOOR), "malware", "fetch", "hashes.csv", f"--url={virustotal.url}"]
        done = subprocess.run(command, cwd=self.directory, capture_output=True, text=True, check=False)
        self.assertIn("line 3 has a quote", done.stderr)

    def test_a_comma_that_pushes_protection_out_of_its_column_is_refused(self) -> None:
        status, answer = self.upload("ip,owner,notes,protected", "10.0.0.1,Smith, Jo,,yes")
        self.assertEqual(status, 400, answer)
