"""Twelve days of a simulated office with an intrusion, and the scripted incidents that its analysts judge."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from faults.process import Json

from samples import traffic
from samples.traffic import WEB, Flow, Service, at, seconds

# The analysts work at these two moments.
FIRST_SHIFT = at(4)
SECOND_SHIFT = at(7)
# The checkpoint stands in the sweep of the step that ends here.
LAST_STEP_END = at(10, 2)
# `spoor detect` holds back what ends in the 75 minutes before its last flow starts.
HISTORY_END = LAST_STEP_END + timedelta(minutes=75) + seconds(0.6)

LICENCE_CHECK = Service(7070, 700, 500)
IMPLANT = Service(4444, 3000, 200)
DATABASE_PORT = 3306
OLDER_CONTROL_SERVER = "203.0.113.10"
NEWER_CONTROL_SERVER = "203.0.113.20"
# These two are seen on one day of the history only, and listed by intelligence after it.
DORMANT_PEER = "203.0.113.30"
VISITOR = "203.0.113.40"
SCANNER = "10.240.0.50"
LAPTOP_ADDRESSES = ["10.240.0.11", "10.240.0.12", "10.240.0.13"]


class Office:
    def __init__(self, scratch: Path) -> None:
        truth = scratch / "truth.json"
        simulated = traffic.simulate("--hosts=14", "--days=12", f"--truth={truth}")
        victims: dict[str, str] = json.loads(truth.read_text())["campaigns"][0]["victims"]
        self.first_victim = min(victims, key=lambda victim: datetime.fromisoformat(victims[victim]))
        clean = [host for host in traffic.desktops(simulated) if host not in victims]
        self.licensed, self.dumpers = clean[0:4], clean[4:7]
        self.older_victim, self.newer_victim, self.bystander = clean[7:10]
        self.flows = [*self._forgotten(), *simulated, *self._incidents(), *self._background(), *self._ending()]

    def _forgotten(self) -> list[Flow]:
        """Peers that pass out of the graph's 35 days of memory on the last night, and leave their slots free."""
        visits = []
        for index in range(60):
            start = at(-26, 9) + seconds(20 * index)
            visits.append(WEB.call(self.licensed[index % 4], f"198.19.{index}.1", start))
        return visits

    def _incidents(self) -> list[Flow]:
        flows = []
        # A harmless licence client is installed on three desktops, and after the history on a fourth.
        for team, host in enumerate(self.licensed):
            flows += LICENCE_CHECK.repeat(host, f"198.18.{team}.7", at(3 if team < 3 else 10, 9), 6, 120)
        # Two implants look unrelated, until one calls the other's server.
        flows += IMPLANT.repeat(self.older_victim, OLDER_CONTROL_SERVER, at(2, 12), 4, 30)
        flows += IMPLANT.repeat(self.newer_victim, NEWER_CONTROL_SERVER, at(3, 12), 4, 30)
        flows += IMPLANT.repeat(self.older_victim, NEWER_CONTROL_SERVER, at(5, 12), 4, 30)
        # The model was not trained on database dumps, so it finds the last one only if the first were confirmed.
        dumps = [(at(3, 4), 90, 300_000_000), (at(3, 6), 50, 150_000_000), (at(11, 6), 70, 220_000_000)]
        for index, (first, period, size) in enumerate(dumps):
            dump = Service(DATABASE_PORT, 9000, size)
            flows += dump.repeat(self.dumpers[index], f"10.250.{index}.9", first, 8, period)
        for index in range(1, 200):
            start = at(2, 15) + seconds(index)
            flows.append(Flow(start, seconds(0), "tcp", SCANNER, 40000, f"10.251.0.{index}", 8080, 60, 0, 1, 0))
        return flows

    def _background(self) -> list[Flow]:
        flows = [WEB.call(self.bystander, DORMANT_PEER, at(2, 10)), WEB.call(VISITOR, self.first_victim, at(6, 10))]
        for day in range(12):
            address = LAPTOP_ADDRESSES[(day >= 5) + (day >= 11)]
            for hour in (9.1, 11.7, 14.2):
                flows.append(WEB.call(address, "198.51.100.80", at(day, hour)))
                flows.append(WEB.call("fd00::11", "2001:db8::80", at(day, hour)))
                flows.append(WEB.call(f"192.0.2.{day + 1}", "10.240.0.80", at(day, hour)))
        return flows

    def _ending(self) -> list[Flow]:
        # The clocks come a day early too, so that on the last night they take no free slots.
        clocks = [*traffic.crowd(LAST_STEP_END - timedelta(days=1)), *traffic.sweep_under_way(LAST_STEP_END)]
        last = replace(WEB.call("fd00::11", "2001:db8::80", HISTORY_END), duration=seconds(0))
        return [*clocks, last]

    def misdated_flows(self) -> list[Flow]:
        return WEB.repeat(self.bystander, "198.51.100.80", at(40), 1, 1200)

    def names(self) -> list[tuple[datetime, str, str]]:
        return [
            (at(2, 10), DORMANT_PEER, "old-update.example"),
            (at(2, 12), OLDER_CONTROL_SERVER, "cdn.older.example"),
            (at(2, 13), OLDER_CONTROL_SERVER, "api.older.example"),
            (at(3, 9), "198.18.0.7", "licence.vendor.example"),
            (at(3, 12), NEWER_CONTROL_SERVER, "newer.example"),
            (at(5, 9), "2001:db8::80", "six.example"),
            # This one is held back with the last flows.
            (at(10, 3), DORMANT_PEER, "held-back.example"),
            (at(10, 9), "198.18.3.7", "licence.vendor.example"),
        ]

    def events(self, implant_hash: str) -> list[tuple[datetime, Json]]:
        detection = {"type": "endpoint", "host": self.first_victim, "source": "edr", "user": "ada", "confidence": 0.9}
        dump = {"description": "LSASS memory read", "tactics": ["credential-access"], "techniques": ["T1003.001"]}
        task = {"description": "Scheduled task created", "tactics": ["persistence"], "techniques": ["T1053.005"]}
        travel = {"description": "Impossible travel", "user": "grace", "confidence": 0.6}
        return [
            (at(0, 8), {"type": "lease", "host": LAPTOP_ADDRESSES[0], "machine": "02:00:5e:10:00:01"}),
            (at(1, 8), {"type": "logon", "host": self.first_victim, "user": "ada"}),
            (at(2, 8), {"type": "logon", "host": self.older_victim, "user": "grace"}),
            (at(2, 9), detection | dump | {"hashes": [implant_hash]}),
            (at(2, 14), {"type": "identity", "host": self.older_victim} | travel),
            (at(5, 8), {"type": "lease", "host": LAPTOP_ADDRESSES[1], "machine": "02:00:5e:10:00:01"}),
            # Another machine takes the address of one that has not come back.
            (at(5, 9), {"type": "lease", "host": "fd00::11", "machine": "02:00:5e:10:00:02"}),
            (at(8, 8), {"type": "lease", "host": "fd00::11", "machine": "02:00:5e:10:00:03"}),
            # This one is held back with the last flows.
            (at(10, 3), {"type": "lease", "host": LAPTOP_ADDRESSES[2], "machine": "02:00:5e:10:00:01"}),
            (at(11, 9), detection | task),
        ]
