"""A stage whose state already holds campaigns, and a server that answers as a test tells it to."""

import json
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from analyst.stage import Stage

HEADER = "start,duration,proto,src_ip,src_port,dst_ip,dst_port,src_bytes,dst_bytes,src_packets,dst_packets"
TIME = "2026-03-01T01:00:00Z"


class Soar(ThreadingHTTPServer):
    """Answers with `status`, or as `answers` has it for a target. Keeps the id and the body of every request."""

    def __init__(self) -> None:
        soar = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                status, text = soar.answers.get(body.get("target"), (soar.status, b""))
                (soar.taken if status < 300 else soar.refused).append((self.headers["webhook-id"], body))
                self.send_response(status)
                self.send_header("content-length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            def log_message(self, *_: object) -> None:
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.url = 200, f"http://127.0.0.1:{self.server_port}"
        self.answers: dict[str, tuple[int, bytes]] = {}
        self.taken: list[tuple[str, Any]] = []
        self.refused: list[tuple[str, Any]] = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


class Incident(Stage):
    def detect(self, *calls: tuple[str, str, int], start: str = TIME) -> None:
        """Each call is a host, a listed peer and a port."""
        self.write_intelligence()
        rows = [f"{start},1,6,{host},50000,{peer},{port},900,900,9,9" for host, peer, port in calls]
        (self.directory / "calls.csv").write_text("\n".join([HEADER, *rows]))
        self.spoor("detect", "--state=state", "--tenant=acme", "--intel=intel.json", "calls.csv")

    def detect_one_campaign(self) -> str:
        """On 10.0.0.1. Returns its id."""
        self.detect(("10.0.0.1", "203.0.113.1", 443))
        return self.spoor("triage", "--state=state", "list").split()[0]

    def ok(self, method: str, path: str, body: object = None, scope: str = "triage") -> Any:
        status, answer = self.call(method, path, body, scope)
        self.assertLess(status, 300, answer)
        return answer

    def send(self, *events: Mapping[str, object]) -> None:
        self.assertEqual(
            self.ok("POST", "events", [{"time": TIME, **event} for event in events], "events")["refused"], 0
        )

    def state(self, id: str) -> str:
        return str(self.ok("GET", f"campaigns/{id}")["state"])

    def command(self, *arguments: str) -> str:
        return self.spoor(*arguments, f"--url={self.url}", "--token-file=state/triage.token")
