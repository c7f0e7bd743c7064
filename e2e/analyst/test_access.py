"""Tokens, secrets and sessions change while Spoor runs, and analysts do not overwrite each other."""

import copy
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from analyst.incident import Incident
from analyst.stage import SPOOR, eventually
from analyst.visitor import Visitor

TOKENS = {"ada": "5f1c0d6e9b7a4c21a8e3d2f0", "grace": "90be44a1c7d35f6802e1ab7c"}
CONFIRM, DISMISS = ({"judgement": judgement} for judgement in ("true-positive", "false-positive"))


class Access(Incident):
    def token(self, scope: str) -> str:
        """An analyst's name stands for that analyst's token."""
        return TOKENS.get(scope) or super().token(scope)

    def admit(self, *names: str) -> dict[str, object]:
        return {"triageTokens": self.secret("analysts", "".join(f"{name} {TOKENS[name]}\n" for name in names))}

    def status_for(self, name: str) -> int:
        return self.call("GET", "campaigns", scope=name)[0]

    def test_a_withdrawn_token_and_its_sessions_end_at_once(self) -> None:
        self.start(api=self.admit("ada"))
        ada = Visitor(self.url, TOKENS["ada"])
        self.assertEqual((self.status_for("ada"), self.status_for("grace"), ada.is_signed_in()), (200, 401, True))
        self.admit("grace")
        self.assertEqual((self.status_for("ada"), self.status_for("grace"), ada.is_signed_in()), (401, 200, False))

        self.secret("analysts", f"ada {TOKENS['ada']}\ngrace short")
        self.assertEqual((self.status_for("ada"), self.status_for("grace")), (200, 401))
        (self.directory / "secrets/test/analysts").unlink()
        self.assertEqual((self.status_for("ada"), self.status_for("triage")), (401, 401))

    def test_a_copy_of_a_signed_out_cookie_is_useless_even_after_a_restart(self) -> None:
        self.start()
        leaving, staying, copier = (Visitor(self.url, self.token("read")) for _ in range(3))
        for cookie in leaving.cookies.cookiejar:
            copier.cookies.cookiejar.set_cookie(copy.copy(cookie))
        self.assertTrue(copier.is_signed_in())
        leaving.press(leaving.open("/"), "Sign out")
        self.assertEqual((copier.is_signed_in(), staying.is_signed_in()), (False, True))
        self.kill()
        self.start()
        self.assertEqual((copier.is_signed_in(), staying.is_signed_in()), (False, True))

    def test_a_corrected_signing_key_signs_the_next_alert(self) -> None:
        siem, key = self.receiver(), "whsec_c2lnbmluZyBrZXkgZm9yIHRoaXMgdGVzdA=="
        self.start(outputs=[{"name": "siem", "type": "webhook", "url": siem.url, "token": self.secret("key", "wrong")}])
        self.ok("POST", "test-alert")
        eventually("the first arrives", lambda: siem.posts)
        self.secret("key", key)
        self.ok("POST", "test-alert")
        [(_, headers, body)] = eventually("the second arrives", lambda: siem.posts[1:])
        self.assertEqual(Webhook(key).verify(body, headers), json.loads(body))

    def test_a_feed_is_fetched_as_soon_as_its_token_is_corrected(self) -> None:
        class Feed(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response(200 if self.headers["authorization"] == "Bearer right" else 401)
                self.end_headers()
                self.wfile.write(b"198.51.100.7\n")

            def log_message(self, *_: object) -> None:
                pass

        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Feed))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}"
        self.start(feeds=[{"name": "list", "type": "file", "url": url, "token": self.secret("feed", "wrong")}])
        eventually("it is refused", lambda: self.ok("GET", "status")["feeds"].get("list", {}).get("problem"))
        self.secret("feed", "right")
        # Sooner than the 30 seconds after which it would be tried again in any case.
        eventually("it is fetched", lambda: self.ok("GET", "status")["feeds"]["list"]["count"] == 1, seconds=20)

    def test_a_verdict_from_a_stale_page_does_not_overwrite_a_colleagues(self) -> None:
        id = self.detect_one_campaign()
        self.start()
        visitor = Visitor(self.url, self.token("triage"))
        stale = visitor.open(f"/campaigns/{id}")
        self.ok("PUT", f"campaigns/{id}/verdict", CONFIRM)
        refusal = visitor.press(stale, "False positive")
        self.assertEqual((refusal.status, self.state(id)), (409, "confirmed"))
        self.assertIn("triage token judged it a true-positive", refusal.text)

        stale = visitor.open(f"/campaigns/{id}")
        self.ok("PUT", f"campaigns/{id}/verdict", DISMISS)
        self.assertEqual((visitor.press(stale, "Undo").status, self.state(id)), (409, "dismissed"))
        visitor.press(visitor.open(f"/campaigns/{id}"), "Undo")
        self.assertEqual(self.state(id), "open")

    def test_a_dismissal_from_a_stale_page_does_not_cover_what_came_since(self) -> None:
        id = self.detect_one_campaign()
        self.start()
        visitor = Visitor(self.url, self.token("triage"))
        stale = visitor.open(f"/campaigns/{id}")
        self.send({"type": "endpoint", "host": "10.0.0.1", "description": "A macro ran", "tactics": ["execution"]})
        self.assertEqual((visitor.press(stale, "False positive").status, self.state(id)), (409, "open"))
        visitor.press(stale, "True positive")
        self.assertEqual(self.state(id), "confirmed")

    def test_a_client_that_sends_no_version_cannot_reverse_a_colleague_unawares(self) -> None:
        id = self.detect_one_campaign()
        self.start(api=self.admit("ada", "grace"))
        path = f"campaigns/{id}/verdict"
        self.ok("PUT", path, DISMISS, "ada")
        self.ok("PUT", path, CONFIRM, "ada")
        self.assertEqual(self.call("PUT", path, DISMISS, "grace")[0], 409)
        (self.directory / "grace").write_text(TOKENS["grace"])
        command = [str(SPOOR), "alerts", "false-positive", id, f"--url={self.url}", "--token-file=grace"]
        refusal = subprocess.run(command, cwd=self.directory, capture_output=True, text=True, check=False)
        self.assertIn("ada judged it a true-positive", refusal.stderr)

        version = self.ok("GET", f"campaigns/{id}", scope="grace")["version"]
        self.assertEqual(self.ok("PUT", f"{path}?version={version}", DISMISS, "grace")["state"], "dismissed")
        self.assertEqual(self.call("DELETE", f"{path}?version={version}", scope="ada")[0], 409)
        self.assertEqual(self.ok("DELETE", path, scope="ada")["state"], "open")
