"""kubectl, and waiting for conditions."""

import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")


class CommandFailed(Exception):
    """Its text is what the command wrote to standard error."""


def run(*command: str | Path, stdin: bytes = b"") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=900, check=False)
    if done.returncode:
        raise CommandFailed(f"{Path(command[0]).name}: {done.stderr.decode().strip()}")
    return done.stdout.decode()


def wait_until(what: str, check: Callable[[], T | None], seconds: float = 240, pause: float = 0.5) -> T:
    """Returns the check's first true value. A command that fails counts as not yet."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if value := check():
                return value
        except CommandFailed as error:
            last = error
        time.sleep(pause)
    raise AssertionError(f"timed out waiting until {what}") from last


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def create(self) -> None:
        """The API server refuses any pod in it that breaks the restricted Pod Security profile."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name, "labels": labels}})

    def kubectl(self, *arguments: str, stdin: bytes = b"") -> str:
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def apply(self, *objects: Json, dry_run: bool = False) -> None:
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}).encode()
        mode = "server" if dry_run else "none"
        self.kubectl("apply", "--server-side", "--force-conflicts", f"--dry-run={mode}", "-f-", stdin=manifest)

    def share_secret(self, name: str, **values: str) -> None:
        """Creates or changes a Secret that Spoor may use."""
        metadata = {"name": name, "labels": {"spoor.dev/shared": "true"}}
        self.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values})

    def get(self, kind: str, name: str) -> Json:
        found: Json = json.loads(self.kubectl("get", kind, name, "-ojson"))
        return found

    def all(self, kinds: str, selector: str = "") -> list[Json]:
        items: list[Json] = json.loads(self.kubectl("get", kinds, "--selector", selector, "-ojson"))["items"]
        return items

    def ready_pods(self, selector: str) -> list[str]:
        def ready(pod: Json) -> bool:
            conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
            return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]

        return [pod["metadata"]["name"] for pod in self.all("pods", selector) if ready(pod)]

    def monitor(self, pod: str, page: str) -> str:
        """A page of a pod's monitoring port."""
        return self.kubectl("get", "--raw", f"/api/v1/namespaces/{self.name}/pods/{pod}:9090/proxy/{page}")

    def metrics(self, pod: str) -> dict[str, float]:
        samples = (line.rsplit(" ", 1) for line in self.monitor(pod, "metrics").splitlines() if line[:1].isalpha())
        return {series: float(value) for series, value in samples}

    @contextmanager
    def forward(self, target: str, port: int) -> Iterator[int]:
        """A loopback port that leads to a pod or a Service."""
        with serving("kubectl", "--namespace", self.name, "port-forward", target, f":{port}") as local:
            yield local


@contextmanager
def serving(*command: str) -> Iterator[int]:
    """Runs a command that prints the loopback address on which it listens, and gives the port."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())
            assert address, f"{command} did not start"
            yield int(address[1])
        finally:
            process.kill()
