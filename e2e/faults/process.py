"""A program that a test starts, watches, kills and starts again."""

import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analyst.stage import SPOOR, eventually, free_port

Json = dict[str, Any]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def peak_mebibytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) >> 10


class Process:
    """Every life adds to the files NAME.out and NAME.log in its directory."""

    def __init__(self, directory: Path, name: str, *command: str | Path) -> None:
        self.directory, self.name, self.command = directory, name, list(command)
        self.start()

    def start(self) -> None:
        with (
            open(self.directory / f"{self.name}.out", "ab") as out,
            open(self.directory / f"{self.name}.log", "ab") as log,
        ):
            self.child = subprocess.Popen(self.command, cwd=self.directory, stdout=out, stderr=log)

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def stop(self) -> None:
        self.child.terminate()
        assert self.child.wait(timeout=120) == 0, f"{self.name} did not stop cleanly: {self.log()[-2000:]}"

    def check_alive(self) -> None:
        assert self.child.poll() is None, f"{self.name} has ended by itself: {self.log()[-2000:]}"

    def log(self) -> str:
        return (self.directory / f"{self.name}.log").read_text()


class Service(Process):
    """A long-running `spoor` command. It is ready when `start` returns."""

    def __init__(self, directory: Path, name: str, *arguments: str) -> None:
        self.monitor = f"127.0.0.1:{free_port()}"
        super().__init__(directory, name, SPOOR, *arguments, f"--monitor={self.monitor}")

    def start(self) -> None:
        def ready() -> bool:
            self.check_alive()
            try:
                return self.page("readyz") == ""
            except OSError:
                return False

        super().start()
        eventually(f"{self.name} is ready", ready)

    def page(self, name: str) -> str:
        with DIRECT.open(f"http://{self.monitor}/{name}", timeout=60) as reply:
            return str(reply.read().decode())

    def report(self) -> Json:
        self.check_alive()
        report: Json = json.loads(self.page("status"))
        return report

    def metric(self, name: str) -> float:
        """The sum over its labels."""
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", self.page("metrics"), re.MULTILINE)))


@dataclass
class Outcome:
    status: int
    mebibytes: int
    seconds: float
    out: str
    errors: str


def measure(stdin: Iterable[bytes], *arguments: str | Path, most_seconds: int) -> Outcome:
    """Runs `spoor` to its end, or until it has used so much processor time."""
    with tempfile.TemporaryDirectory() as directory:
        report, out, errors = (Path(directory, name) for name in ("report", "out", "errors"))
        command = [sys.executable, "-I", Path(__file__).with_name("usage.py"), report, str(most_seconds), SPOOR]
        with (
            out.open("wb") as stdout,
            errors.open("wb") as stderr,
            subprocess.Popen([*map(str, [*command, *arguments])], 0, None, subprocess.PIPE, stdout, stderr) as child,
            suppress(BrokenPipeError),
        ):
            assert child.stdin
            child.stdin.writelines(stdin)
        status, mebibytes, seconds = report.read_text().split()
        return Outcome(int(status), int(mebibytes), float(seconds), out.read_text(), errors.read_text())
