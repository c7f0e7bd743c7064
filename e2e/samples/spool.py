"""The spool of a forwarder whose link is down."""

import json
import socket
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from analyst.stage import eventually, free_port
from faults.process import Json, Service

from samples import traffic
from samples.commands import spoor
from samples.tenant import Tenant
from samples.traffic import WEB, Flow, seconds


def start_forwarder(tenant: Tenant, spool: Path, to: str, udp: str) -> Service:
    options = [f"--to={to}", f"--token-file={tenant.token_file}", f"--spool={spool}", f"--udp={udp}"]
    return tenant.start("forwarder", "forward", *options, f"--settings={json.dumps({'trustTimestamps': True})}")


def health(forwarder: Service) -> Json:
    return dict(forwarder.report()["ingest"]["detail"]["spool"])


def any_udp_address() -> str:
    return f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"


def fill(tenant: Tenant, spool: Path, refusing_url: str, flows: list[Flow]) -> None:
    """Each life of the forwarder begins a segment of its own, so there are at least two."""
    middle = len(flows) // 2
    for part in (flows[:middle], flows[middle:]):
        _collect(tenant, spool, refusing_url, part)


def _collect(tenant: Tenant, spool: Path, refusing_url: str, flows: list[Flow]) -> None:
    udp = any_udp_address()
    forwarder = start_forwarder(tenant, spool, refusing_url, udp)
    spoor("replay", f"--to={udp}", "-", stdin=traffic.as_csv(flows))
    eventually("the forwarder has the flows", lambda: health(forwarder)["flows"] == len(flows))
    forwarder.stop()


def unusual_flows(start: datetime) -> list[Flow]:
    """One of each shape of record that the simulator does not write."""
    call = WEB.call("10.240.0.11", "198.51.100.80", start)
    return [
        WEB.call("fd00::11", "2001:db8::80", start),
        replace(call, start=start + seconds(1), dst_bytes=5_000_000_000, dst_packets=3_600_000),
        replace(call, start=start + seconds(2), src_port=50001, sampling_rate=100),
        Flow(start + seconds(3), seconds(0), "47", "10.240.0.11", None, "198.51.100.47", None),
    ]
