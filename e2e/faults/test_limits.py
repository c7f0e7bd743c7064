"""Input past each stated limit is refused or shed, visibly, under caps on memory and processor time."""

import json
import socket
import struct
import sys
import tempfile
import unittest
import urllib.error
import urllib.request
import zlib
from array import array
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import repeat
from pathlib import Path

from analyst.stage import Stage, eventually

from faults.process import DIRECT, Json, measure, peak_mebibytes
from faults.rig import SLOW, Rig
from faults.site import TOKEN, spoor

MIB = 1 << 20
POD_MEBIBYTES = 512
HEADER = b"start,duration,proto,src_ip,src_port,dst_ip,dst_port,src_bytes,dst_bytes,src_packets,dst_packets\n"
ROW = b"2026-03-01T00:00:00Z,1,6,10.0.0.1,50000,203.0.113.1,443,900,900,9,9\n"


def gzipped(parts: Iterable[bytes]) -> bytes:
    compressor = zlib.compressobj(wbits=31)
    return b"".join(map(compressor.compress, parts)) + compressor.flush()


def bomb() -> bytes:
    """Four gibibytes of blank lines in a few mebibytes."""
    return gzipped([HEADER + ROW]) + gzipped([(b" " * 1023 + b"\n") * 1024 * 16]) * 256


def bundle(count: int) -> Iterator[bytes]:
    """STIX with so many domains, and then the address in ROW."""
    time = b'"2026-01-01T00:00:00.000Z"'
    indicator = (
        b'{"type":"indicator","spec_version":"2.1","id":"indicator--%%036d","created":%s,"modified":%s,'
        b'"valid_from":%s,"pattern_type":"stix","pattern":"[domain-name:value = \'h%%d.example\']"},'
    ) % (time, time, time)
    yield b'{"type":"bundle","objects":['
    for first in range(0, count, 1000):
        yield b"".join(indicator % (number, number) for number in range(first, first + 1000))
    yield b'{"id":"indicator--last","pattern":"[ipv4-addr:value = \'203.0.113.1\']"}]}'


def spoofed(count: int, network: int, server: str, start: int) -> Iterator[bytes]:
    """NetFlow v5 within a minute: a lookup from each of so many addresses of a /8, and the server's answer."""
    target = int.from_bytes(socket.inet_aton(server))
    pair = b"".join(
        struct.pack("!II8xIIIIHHxxB9x", source, destination, 1, 80, 1000, 1000, *ports, 17)
        for source, destination, ports in ((0, target, (40000, 53)), (target, 0, (53, 40000)))
    )
    for first in range(0, count, 15):
        words = array("I", struct.pack("!HHIIII4x", 5, 30, 1000, start + 60 * first // count, 0, 2 * first) + pair * 15)
        # An odd multiplier visits each address once.
        sources = array("I", [network | number * 2654435761 & 0xFFFFFF for number in range(first, first + 15)])
        if sys.byteorder == "little":
            sources.byteswap()
        words[6::24] = words[19::24] = sources
        yield words.tobytes()


def post(url: str, token: str, body: bytes, method: str = "POST") -> tuple[int, str]:
    request = urllib.request.Request(url, body, {"Authorization": f"Bearer {token}"}, method=method)
    try:
        reply = DIRECT.open(request, timeout=120)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        # On a busy machine a request can wait too long for its turn, and is then to be sent again.
        return post(url, token, body, method) if reply.status == 503 else (reply.status, reply.read().decode())


class Files(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def detect(
        self, stdin: Iterable[bytes], *arguments: str | Path, seconds: int = 20, mebibytes: int = 256
    ) -> tuple[int, str, str]:
        """The exit status, standard output and standard error."""
        run = measure(stdin, "detect", *arguments, most_seconds=seconds)
        print(f"{run.mebibytes} MiB, {run.seconds:.1f} s", end="; ", file=sys.stderr)
        self.assertLess(run.mebibytes, mebibytes)
        return run.status, run.out, run.errors

    def test_a_gigabyte_line(self) -> None:
        gigabyte = [b"a" * MIB] * 1024
        for head, message in ((b"", "1 MiB"), (HEADER + ROW, "1 MiB"), (b'{"ts":"', "32 MiB")):
            status, _, errors = self.detect([head, *gigabyte], "-")
            self.assertEqual(status, 1, errors)
            self.assertIn(message, errors)
        (self.directory / "flows.csv").write_bytes(HEADER + ROW)
        zeros = self.directory / "zeros"
        with zeros.open("wb") as sparse:
            sparse.truncate(1 << 30)
        for option in ("--intel=/dev/stdin", f"--intel={zeros}", f"--events={zeros}", f"--assets={zeros}"):
            status, _, errors = self.detect([b'{"objects":[{"id":"', *gigabyte], option, self.directory / "flows.csv")
            self.assertEqual(status, 1, errors)
            self.assertIn("limit", errors)

    def test_a_decompression_bomb(self) -> None:
        status, _, errors = self.detect([bomb()], "-")
        self.assertEqual(status, 1, errors)
        self.assertIn("expands more than 200 times", errors)

    def test_deep_and_wide_json(self) -> None:
        for body in (b'{"flows":' + b"[" * 10_000_000, b'{"flowTuples":[' + b"0," * 15_000_000 + b"0]}"):
            status, _, errors = self.detect([body], "-")
            self.assertEqual(status, 1, errors)
            self.assertIn("cannot read standard input", errors)

    def test_a_million_indicators_fit_in_half_a_pod(self) -> None:
        (self.directory / "flows.csv").write_bytes(HEADER + ROW)
        _, out, errors = self.detect(bundle(1_000_000), "--intel=/dev/stdin", self.directory / "flows.csv", seconds=60)
        self.assertIn("1000001 indicators", errors)
        self.assertIn("203.0.113.1 is listed", out)

    def test_spoofed_sources_leave_real_hosts_their_baselines(self) -> None:
        def story(alerts: str) -> object:
            return [(alert["hosts"], alert["stages"]) for alert in map(json.loads, alerts.splitlines())][-1:]

        flows, count = self.directory / "flows.csv", 10_000_000 if SLOW else 300_000
        spoor("simulate", "--hosts=20", "--days=7", "--output", flows)
        with flows.open() as rows:
            lookup = next(row for row in (line.split(",") for line in rows) if row[6] == "53" and row[5][:3] == "10.")
        # Two days and a half in: it has learned, and the intrusion is still to come.
        start = int(datetime.fromisoformat(lookup[0]).timestamp()) + 60 * 3600
        expected = story(spoor("detect", "--output=json", flows))
        self.assertTrue(expected)
        for network, shed in ((80 << 24, False), (10 << 24, True)):
            flood = spoofed(count, network, lookup[5], start)
            status, out, errors = self.detect(flood, "--output=json", flows, "-", seconds=300, mebibytes=1024)
            self.assertEqual((status, story(out)), (0, expected), errors)
            self.assertEqual("left out at the newcomer limit" in errors, shed, errors)


class Ingest(Rig):
    def setUp(self) -> None:
        super().setUp()
        self.start()
        self.ingest = self.services["ingest"]
        self.addCleanup(self.check_memory)

    def check_memory(self) -> None:
        peak = peak_mebibytes(self.ingest.child.pid)
        print(f"{peak} MiB", end="; ", file=sys.stderr)
        self.assertLess(peak, POD_MEBIBYTES)

    def test_a_template_flood_spares_other_exporters(self) -> None:
        def exporter() -> Json:
            heard = self.ingest.report()["ingest"]["detail"]["exporters"]
            return next((each for each in heard if each["address"] == "127.0.0.2"), {"datagrams": 0})

        fields = struct.pack("!8H", 8, 4, 12, 4, 1, 4, 2, 4)
        templates = b"".join(struct.pack("!HH", 256 + number, 4) + fields for number in range(2000))
        with socket.socket(type=socket.SOCK_DGRAM) as flooder:
            flooder.bind(("127.0.0.2", 0))
            for domain in range(1, 501):
                head = struct.pack("!HHIIIHH", 10, 20 + len(templates), 0, 0, domain, 2, 4 + len(templates))
                flooder.sendto(head + templates, self.udp)
                while domain % 4 == 0 and exporter()["datagrams"] < domain:
                    self.ingest.check_alive()
        self.assertGreater(exporter()["refusedTemplates"], 0)
        eventually("a metric shows it", lambda: self.ingest.metric("spoor_ingest_exporter_refused_templates_total"))
        (self.directory / "flows.csv").write_bytes(HEADER + ROW)
        spoor("replay", f"--to=127.0.0.1:{self.udp[1]}", self.directory / "flows.csv")
        eventually("another exporter's flow is in", lambda: self.flows() == 1)

    def test_hostile_bodies_at_once(self) -> None:
        url = f"http://{self.links['forwarder'].address}/v1/logs"
        for body, expected, message in (
            (bytes(16 * MIB + 1), 413, "at most 16777216 bytes"),
            (gzipped([HEADER, ROW * 300_000]), 413, "at most 250000 records"),
            (bomb(), 400, "expands more than 256 MiB"),
            (gzipped([b'{"ts":"', *repeat(b"a" * MIB, 64)]), 400, "32 MiB"),
            (b'{"flows":' + b"[" * 10_000_000, 400, "never ends"),
            (gzipped([b'{"flows":[', b"0," * 15_000_000, b"0]}"]), 200, '"flows":0'),
        ):
            with ThreadPoolExecutor(8) as senders:
                for status, answer in senders.map(post, repeat(url), repeat(TOKEN), [body] * (8 if SLOW else 3)):
                    self.assertEqual(status, expected, answer)
                    self.assertIn(message, answer)
        self.assertIn('spoor_ingest_http_requests_total{status="413"}', self.ingest.page("metrics"))
        self.assertEqual(post(url, TOKEN, HEADER + ROW)[0], 200)
        eventually("only the good request counts", lambda: self.flows() == 1)


class Api(Stage):
    def test_oversized_deep_and_wide_bodies_at_once(self) -> None:
        self.start()
        deep, wide = b"[" * (8 * MIB) + b"]" * (8 * MIB - 1), b"[" + b"0," * (8 * MIB - 8) + b"0]"
        for method, path, scope, body, expected in (
            ("POST", "events", "events", bytes(16 * MIB + 1), 413),
            ("POST", "events", "events", deep, 400),
            ("POST", "events", "events", b'{"a":' * 1000 + b"1" + b"}" * 1000, 422),
            ("POST", "events", "events", wide, 400),
            ("POST", "events", "events", b'{"a":' + wide + b"}", 422),
            ("POST", "suppressions", "triage", deep, 400),
            ("PUT", "campaigns/none/verdict", "triage", b'{"note":' + deep[8:], 400),
            ("PUT", "assets", "triage", deep, 400),
            ("PUT", "assets", "triage", b"address\n" + b"10.0.0.1\n" * MIB, 400),
        ):
            url, token = f"{self.url}/api/v1/{path}", self.token(scope)
            with self.subTest(path=path, body=body[:20]), ThreadPoolExecutor(12) as senders:
                for status, answer in senders.map(post, repeat(url), repeat(token), [body] * 12, repeat(method)):
                    self.assertEqual(status, expected, answer)
        peak = peak_mebibytes(self.process.pid)
        print(f"{peak} MiB", end="; ", file=sys.stderr)
        self.assertLess(peak, POD_MEBIBYTES)
        self.assertEqual(self.call("GET", "status")[0], 200)
