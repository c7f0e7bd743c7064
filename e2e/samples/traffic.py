"""Flows from `spoor simulate`, and scripted ones to add to them."""

import csv
import io
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from samples.commands import spoor

HEADER = (
    "start,duration,proto,src_ip,src_port,dst_ip,dst_port,src_bytes,dst_bytes,src_packets,dst_packets,sampling_rate"
)
# The midnight before the simulator's first flow.
EPOCH = datetime(2026, 1, 5, tzinfo=UTC)
# One wave of a sweep takes 1,024 hosts, and the next goes a second later.
CROWD = 1030


def at(day: int, hour: float = 0) -> datetime:
    return EPOCH + timedelta(days=day, hours=hour)


def seconds(count: float) -> timedelta:
    return timedelta(seconds=count)


@dataclass(frozen=True)
class Flow:
    """A row of the plain CSV. Unknown values are `None`."""

    start: datetime
    duration: timedelta
    proto: str
    src_ip: str
    src_port: int | None
    dst_ip: str
    dst_port: int | None
    src_bytes: int | None = None
    dst_bytes: int | None = None
    src_packets: int | None = None
    dst_packets: int | None = None
    sampling_rate: int | None = None

    @property
    def end(self) -> datetime:
        return self.start + self.duration


def simulate(*options: str | Path) -> list[Flow]:
    flows = []
    for row in csv.DictReader(io.StringIO(spoor("simulate", *options))):
        start, duration = datetime.fromisoformat(row.pop("start")), seconds(float(row.pop("duration") or 0))
        proto, source, target = row.pop("proto"), row.pop("src_ip"), row.pop("dst_ip")
        numbers = {name: int(text) if text else None for name, text in row.items()}
        flows.append(Flow(start, duration, proto, src_ip=source, dst_ip=target, **numbers))
    return flows


def desktops(flows: list[Flow]) -> list[str]:
    """In a small office the simulator puts them all in the subnet 10.N.8.0/24."""
    sources = {flow.src_ip for flow in flows}
    return sorted((host for host in sources if host.startswith("10.") and host.split(".")[2] == "8"), key=ip_address)


def ending(flows: Iterable[Flow], after: datetime, until: datetime) -> list[Flow]:
    return sorted((flow for flow in flows if after < flow.end <= until), key=lambda flow: flow.end)


def as_csv(flows: Iterable[Flow]) -> str:
    lines = [HEADER]
    for flow in flows:
        values = vars(flow) | {"start": flow.start.isoformat(), "duration": f"{flow.duration.total_seconds():.6f}"}
        lines.append(",".join("" if values[name] is None else str(values[name]) for name in HEADER.split(",")))
    return "\n".join([*lines, ""])


@dataclass(frozen=True)
class Service:
    """What one use of a TCP service looks like."""

    port: int
    sent: int
    received: int

    def call(self, client: str, server: str, start: datetime) -> Flow:
        source_port = random.Random(f"{client} {server} {start}").randrange(49152, 65536)
        packets = (5 + self.sent // 1400, 5 + self.received // 1400)
        sizes = (self.sent, self.received, *packets)
        return Flow(start, seconds(0.4), "tcp", client, source_port, server, self.port, *sizes)

    def repeat(self, client: str, server: str, first: datetime, hours: float, period_seconds: float) -> list[Flow]:
        count = int(hours * 3600 / period_seconds)
        return [self.call(client, server, first + seconds(index * period_seconds)) for index in range(count)]


WEB = Service(443, 1200, 24_000)


def crowd(step_end: datetime) -> list[Flow]:
    """Enough clocks ask for the time in one step that its sweep takes two waves."""
    request = Flow(step_end - seconds(290), seconds(0), "udp", "", 123, "10.241.255.1", 123, 76, 76, 1, 1)
    return [replace(request, src_ip=str(ip_address("10.241.0.1") + index)) for index in range(CROWD)]


def sweep_under_way(step_end: datetime) -> list[Flow]:
    """Flows that end half a second after the step, between the two waves of its sweep."""
    clocks = crowd(step_end)
    # The last clock speaks again before its wave, so the sweep keeps a snapshot of its features.
    early = replace(clocks[-1], start=step_end + seconds(0.2))
    # One direction alone waits for the other.
    half = Flow(step_end + seconds(0.5), seconds(0), "tcp", clocks[0].src_ip, 50000, "198.51.100.80", 443, 900, None, 6)
    return [*clocks, early, half]


def zeek_dns(names: Iterable[tuple[datetime, str, str]]) -> str:
    """Each name is a time, an address and a domain."""
    rows = [f"{time.timestamp()}\t10.240.0.2\t10.240.0.1\tudp\t{domain}\t{address}" for time, address, domain in names]
    return "\n".join(["#fields\tts\tid.orig_h\tid.resp_h\tproto\tquery\tanswers", *rows, ""])


def zeek_ssl(names: Iterable[tuple[datetime, str, str]]) -> str:
    rows = [f"{time.timestamp()}\t10.240.0.2\t{address}\t{domain}" for time, address, domain in names]
    return "\n".join(["#fields\tts\tid.orig_h\tid.resp_h\tserver_name", *rows, ""])
