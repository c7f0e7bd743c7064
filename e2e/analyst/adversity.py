"""`spoor run` in hard surroundings: under limits, with awkward pipes, and beside servers that answer as a test says."""

import socket
import subprocess
import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from analyst.stage import Stage, free_port

Answer = Callable[[str, bytes], tuple[int, bytes]]


def fetch(url: str, seconds: float = 10) -> tuple[int, str]:
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=seconds)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode()


def hold_connections(address: str, first_bytes: list[bytes], count: int) -> ExitStack:
    """Each sends one of `first_bytes`, and then nothing more. Those that the server has no room for do not wait."""
    host, port = address.split(":")
    stack = ExitStack()
    for number in range(count):
        connection = stack.enter_context(socket.socket())
        connection.settimeout(0.005)
        try:
            connection.connect((host, int(port)))
            connection.send(first_bytes[number % len(first_bytes)])
        except OSError:
            pass
    return stack


class Adversity(Stage):
    def setUp(self) -> None:
        super().setUp()
        self.monitor = f"127.0.0.1:{free_port()}"
        self.prefix: list[str] = []
        self.options: list[str] = []
        self.pipes: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def spawn(self, *command: str | Path) -> "subprocess.Popen[bytes]":
        """`options` replace those of the same name."""
        options = [f"--monitor={self.monitor}", *self.options]
        names = {option.partition("=")[0] for option in options}
        kept = [part for part in command if str(part).partition("=")[0] not in names]
        # With SIGXFSZ ignored, as Python has it, a limit on file sizes gives errors as a quota does.
        process = subprocess.Popen(
            [*self.prefix, *kept, *options], cwd=self.directory, umask=0, restore_signals=False, **self.pipes
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def server(self, answer: Answer) -> str:
        """Returns the URL of one that answers each path and body."""

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                status, body = answer(self.path, self.rfile.read(int(self.headers.get("content-length", 0))))
                self.send_response(status)
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def do_GET(self) -> None:
                self.do_POST()

            def log_message(self, *_: object) -> None:
                pass

        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def webhook(self, url: str) -> dict[str, object]:
        return {"name": "siem", "type": "webhook", "url": url, "token": self.secret("siem", "a key")}

    def status(self) -> Any:
        return self.call("GET", "status")[1]
