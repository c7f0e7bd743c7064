"""`spoor run` on the machine's clock, which libfaketime can move, and exporters that send to it."""

import json
import os
import socket
import struct
import subprocess
import time
import urllib.request
from datetime import datetime
from pathlib import Path
from typing import Any

from analyst.stage import SPOOR, Stage, eventually, free_port

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400
HEADER = "start,duration,proto,src_ip,src_port,dst_ip,dst_port,src_bytes,dst_bytes,src_packets,dst_packets"


class FakeClock:
    """The time of day for the processes that have its environment. Their monotonic clock is left alone."""

    def __init__(self, directory: Path) -> None:
        libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        assert libraries, "these tests need libfaketime: apt-get install libfaketime"
        self.file = directory / "faketime"
        self.environment = {
            "LD_PRELOAD": str(libraries[0]),
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        self.set(0)

    def set(self, seconds_ahead: int) -> None:
        partial = self.file.with_suffix(".partial")
        partial.write_text(f"{seconds_ahead:+}\n")
        partial.replace(self.file)


def seconds_ahead(text: str) -> float:
    return datetime.fromisoformat(text).timestamp() - time.time()


def netflow5(client: str, server: str) -> bytes:
    """Both directions of one connection that has just ended."""
    datagram = struct.pack("!HHIIIIBBH", 5, 2, 100_000, int(time.time()), 0, 0, 0, 0, 0)
    port = free_port()
    for source, target, ports in ((client, server, (port, 443)), (server, client, (443, port))):
        ends = socket.inet_aton(source) + socket.inet_aton(target)
        datagram += struct.pack("!8s8xIIIIHHxBB9x", ends, 9, 900, 99_000, 100_000, *ports, 0x1B, 6)
    return datagram


def template_only() -> bytes:
    fields = struct.pack("!4H", 8, 4, 12, 4)
    return struct.pack("!HHIIII4H", 9, 1, 100_000, int(time.time()), 0, 1, 0, 8 + len(fields), 256, 2) + fields


def send(datagram: bytes, to: tuple[str, int], exporter: str = "127.0.0.1") -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.bind((exporter, 0))
        sender.sendto(datagram, to)


class LiveStage(Stage):
    def setUp(self) -> None:
        super().setUp()
        self.clock = FakeClock(self.directory)
        self.monitor = f"127.0.0.1:{free_port()}"

    def run_options(self) -> list[str]:
        ports = [f"--api={self.url.removeprefix('http://')}", f"--udp={self.udp}", f"--monitor={self.monitor}"]
        return ["run", "--state=state", "--log-level=error", *ports]

    def start_live(self, *options: str) -> None:
        self.process = subprocess.Popen(
            [str(SPOOR), *self.run_options(), *options],
            cwd=self.directory,
            env=os.environ | self.clock.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(self.process.wait)
        self.addCleanup(self.process.kill)
        self.wait_for_api()

    def stop(self) -> None:
        self.process.terminate()
        self.assertEqual(self.process.wait(timeout=60), 0)

    def status(self) -> Any:
        return self.call("GET", "status")[1]

    def metrics(self) -> str:
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with browser.open(f"http://{self.monitor}/metrics", timeout=60) as reply:
            return str(reply.read().decode())

    def health_page(self) -> str:
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        form = f"token={self.token('read')}".encode()
        browser.open(urllib.request.Request(f"{self.url}/sign-in", form, {"Origin": self.url}), timeout=60).close()
        with browser.open(f"{self.url}/health", timeout=60) as reply:
            return str(reply.read().decode())

    def send(self, datagram: bytes, exporter: str = "127.0.0.1") -> None:
        send(datagram, ("127.0.0.1", int(self.udp.split(":")[1])), exporter)

    def connect(self, client: str = "10.9.9.9", server: str = "198.51.100.1", exporter: str = "127.0.0.1") -> None:
        """Waits until the detector has taken it."""
        before = self.status()["detector"]["flows"]
        self.send(netflow5(client, server), exporter)
        eventually("the flows are taken", lambda: self.status()["detector"]["flows"] >= before + 2)

    def attempt(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([SPOOR, *arguments], cwd=self.directory, capture_output=True, text=True, timeout=120)

    def detect(self, *arguments: str) -> tuple[list[Any], str]:
        """The alerts, and what it said besides."""
        done = self.attempt("detect", "--output=json", *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    def write(self, name: str, *lines: str) -> str:
        (self.directory / name).write_text("\n".join([*lines, ""]))
        return name

    def write_connections(self, name: str, *connections: tuple[float, str, str]) -> str:
        """Each is a time, a client and a server."""
        rows = [f"{at:.0f},1,6,{client},50000,{server},443,900,900,9,9" for at, client, server in connections]
        return self.write(name, HEADER, *rows)
