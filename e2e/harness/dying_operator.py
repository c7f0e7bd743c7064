"""Runs the operator on the local node, behind a proxy that can kill it between a write and its answer."""

import http.client
import json
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import NamedTemporaryFile

from harness.kube import serving
from harness.release import BINARIES, SYSTEM


def _proxy(upstream: int, on_change: Callable[[], None]) -> ThreadingHTTPServer:
    def version(path: str) -> object:
        with closing(http.client.HTTPConnection("127.0.0.1", upstream)) as connection:
            connection.request("GET", path.partition("?")[0])
            return json.load(connection.getresponse())["metadata"].get("resourceVersion")

    class Handler(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            watched = self.command in ("PATCH", "DELETE") and not any(it in self.path for it in ("leases", "events"))
            before = version(self.path) if watched else None
            with (
                suppress(OSError, http.client.HTTPException),
                closing(http.client.HTTPConnection("127.0.0.1", upstream)) as connection,
            ):
                connection.request(self.command, self.path, body, dict(self.headers))
                response = connection.getresponse()
                if watched and version(self.path) != before:
                    on_change()
                self.send_response(response.status)
                self.end_headers()
                shutil.copyfileobj(_Unbuffered(response), self.wfile)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        def log_message(self, format: str, *args: object) -> None:
            """Requests are not logged."""

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


class _Unbuffered:
    """Hands on each event of a watch as it comes."""

    def __init__(self, response: http.client.HTTPResponse) -> None:
        self.read = response.read1


@contextmanager
def run_operator(die_after_first_change: bool = False) -> Iterator["subprocess.Popen[bytes]"]:
    """A write that leaves its object as it was does not count, so each life gets one step further."""
    variables = SYSTEM.get("deployment", "spoor-operator")["spec"]["template"]["spec"]["containers"][0]["env"]
    config = next(each["value"] for each in variables if each["name"] == "SPOOR_OPERATOR_CONFIG")
    command = [f"{BINARIES}/spoor-operator", "run", "--identity=dying", "--monitor=127.0.0.1:0", "--log-level=error"]

    def on_change() -> None:
        if die_after_first_change:
            operator.kill()

    with serving("kubectl", "proxy", "--port=0") as upstream, _proxy(upstream, on_change) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        cluster = {"name": "proxy", "cluster": {"server": f"http://127.0.0.1:{proxy.server_port}"}}
        context = {"name": "proxy", "context": {"cluster": "proxy"}}
        with NamedTemporaryFile("w") as kubeconfig:
            json.dump({"clusters": [cluster], "contexts": [context], "current-context": "proxy"}, kubeconfig)
            kubeconfig.flush()
            environment = os.environ | {"KUBECONFIG": kubeconfig.name, "SPOOR_OPERATOR_CONFIG": config}
            with subprocess.Popen(command, env=environment) as operator:
                try:
                    yield operator
                finally:
                    operator.terminate()
                    proxy.shutdown()
