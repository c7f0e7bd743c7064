"""Processor time and peak memory of `spoor detect` at a usual size and at ten times that. All inputs are simulated."""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from analyst.stage import SPOOR
from faults.process import Outcome, measure
from faults.test_limits import HEADER, ROW, bundle

detect = partial(measure, most_seconds=3600)


def simulate(hosts: int, days: int) -> bytes:
    return subprocess.check_output([SPOOR, "simulate", f"--hosts={hosts}", f"--days={days}", "--attack=none"])


def flows_of(*logs: bytes) -> tuple[int, Outcome]:
    run = detect(logs, "detect", "-")
    return int(re.findall(r"flows: (\d+)", run.errors)[0]), run


def companies(count: int) -> tuple[int, Outcome]:
    """Copies of one company's day, each at addresses of its own."""
    log = simulate(2400, 1)
    network = int(re.findall(rb",10\.(\d+)\.", log)[0])
    return flows_of(*(log.replace(b",10.%d." % network, b",10.%d." % number) for number in range(count)))


def weeks(count: int) -> tuple[int, Outcome]:
    """The start of one company's long log."""
    rows = simulate(240, 70).splitlines(keepends=True)
    return flows_of(b"".join(rows[: len(rows) * count // 10]))


def beside_one_flow(option: str, content: Callable[[int], Iterator[bytes]], count: int) -> tuple[int, Outcome]:
    with tempfile.TemporaryDirectory() as directory:
        flows = Path(directory, "flows.csv")
        flows.write_bytes(HEADER + ROW)
        return count, detect(content(count), "detect", f"{option}=/dev/stdin", flows)


def events(count: int) -> Iterator[bytes]:
    for number in range(count):
        event = {"type": "endpoint", "time": "2026-03-01T00:00:00Z", "description": f"event {number}"}
        yield json.dumps(event | {"host": f"10.0.{number % 10}.{number % 241}"}).encode()


CASES: dict[str, Callable[[int], tuple[int, Outcome]]] = {
    "Flows, from 2,400 and 24,000 desktops in a day": companies,
    "Flows, from 240 desktops in 7 and 70 days": weeks,
    "STIX indicators": lambda times: beside_one_flow("--intel", bundle, 100_000 * times),
    "Endpoint events": lambda times: beside_one_flow("--events", events, 10_000 * times),
}

if __name__ == "__main__":
    print("| Input | Count | Processor seconds | Peak MiB |\n|---|---|---|---|")
    for name, case in CASES.items():
        (few, usual), (many, large) = case(1), case(10)
        assert usual.status == large.status == 0, usual.errors + large.errors
        pairs = ((few, many, ","), (usual.seconds, large.seconds, ".2f"), (usual.mebibytes, large.mebibytes, ","))
        print(f"| {name} |", *(f"{a:{form}} to {b:{form}} ({b / a:.1f}x) |" for a, b, form in pairs), flush=True)
