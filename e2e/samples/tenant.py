"""Starts a tenant's processes on loopback, and ends any that are left."""

import json
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from analyst.stage import eventually, free_port
from faults.process import Json, Process, Service

from samples.api import TOKENS, Api, request
from samples.files import write_text
from samples.nats import Connection

NAME = "acme"
SECRET = {"secretName": "sample", "key": "token"}
SECRET_VALUE = "the-sample-shared-token"


class Tenant(ExitStack):
    def __init__(self, directory: Path, weights: Path) -> None:
        super().__init__()
        self.directory, self._model = directory, f"--model={weights}"
        self.api = Api(f"127.0.0.1:{free_port()}")
        self.ingest_url = f"http://127.0.0.1:{free_port()}"
        self.ingest_udp = f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
        self._nats_port, self._inference = free_port(), f"127.0.0.1:{free_port()}"
        self._bus = [f"--nats-url=nats://127.0.0.1:{self._nats_port}", "--create-streams=1"]
        self.token_file = write_text(directory / "secrets/sample/token", SECRET_VALUE)
        write_text(directory / "secrets/sample/analysts", f"ada {TOKENS['triage']}\n")
        write_text(directory / "secrets/sample/events", TOKENS["events"])

    def start_nats(self) -> Process:
        program = subprocess.check_output([Path(__file__).parents[1] / "find-nats-server"], text=True).strip()
        options = ["--jetstream", "--store_dir=nats", "--addr=127.0.0.1", f"--port={self._nats_port}"]
        server = Process(self.directory, "nats", program, *options)
        self.callback(server.kill)

        def listens() -> bool:
            server.check_alive()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self._nats_port)) == 0

        eventually("NATS listens", listens)
        return server

    def connect_to_nats(self) -> Connection:
        connection = Connection(self._nats_port)
        self.callback(connection.close)
        return connection

    def start_ingest(self) -> Service:
        settings = json.dumps({"trustTimestamps": True, "http": {"token": SECRET}})
        ports = [f"--http={self.ingest_url.removeprefix('http://')}", f"--udp={self.ingest_udp}"]
        return self.start(
            "ingest", "serve", "ingest", *self._bus, *ports, f"--settings={settings}", "--secrets=secrets"
        )

    def start_inference(self) -> Service:
        return self.start("inference", "serve", "inference", self._model, f"--listen={self._inference}")

    def start_graph(self, state: Path) -> Service:
        options = [self._model, f"--state={state}", f"--inference={self._inference}"]
        return self.start("graph", "serve", "graph", *self._bus, *options)

    def start_correlation(self, state: Path, settings: Json) -> Service:
        options = [f"--settings={json.dumps(self._with_tokens(settings))}", '--outbound={"allow": ["127.0.0.1"]}']
        return self.start("correlation", "serve", "correlation", *self._bus, *options, *self._console(state))

    def start_all_in_one(self, state: Path, settings: Json) -> Service:
        config = write_text(self.directory / "spoor.yaml", json.dumps({"correlation": self._with_tokens(settings)}))
        options = [f"--config={config}", "--allow-outbound=127.0.0.1", f"--udp={self.ingest_udp}", "--trust-timestamps"]
        return self.start("run", "run", self._model, *options, *self._console(state))

    def start(self, name: str, *arguments: str) -> Service:
        service = Service(self.directory, name, *arguments)
        self.callback(service.kill)
        return service

    def post_log(self, log: str, site: int = 0) -> None:
        headers = {"Authorization": f"Bearer {SECRET_VALUE}", "Spoor-Site": str(site)}
        assert request("POST", f"{self.ingest_url}/v1/logs", log.encode(), headers)["bad"] == 0

    def wait_until_graph_is_told(self) -> None:
        eventually("the graph is told", lambda: "/graph" not in self.waiting_messages())

    def waiting_messages(self) -> dict[str, int]:
        outputs = self.api.call("GET", "status")["outputs"]
        return {name: output["count"] for name, output in outputs.items() if output["count"]}

    def _console(self, state: Path) -> list[str]:
        return [f"--state={state}", f"--tenant={NAME}", f"--api={self.api.address}", "--secrets=secrets"]

    def _with_tokens(self, settings: Json) -> Json:
        tokens = {"triageTokens": SECRET | {"key": "analysts"}, "eventTokens": SECRET | {"key": "events"}}
        return settings | {"api": tokens}
