"""A campaign goes through the forwarder while things are killed, cut off and replaced at seeded random moments."""

import os
import random
import shutil
import sys
import time
import unittest
from collections import Counter

from analyst.stage import eventually

from faults.link import Cut
from faults.rig import SLOW, Rig

SEED = int(os.environ.get("SPOOR_E2E_SEED", "1"))
SERVICES = ["ingest", "graph", "inference", "correlation"]
KILLS = [f"kill {victim}" for victim in [*SERVICES, "nats", "forwarder"]]
OTHERS = [*(f"cut {link}" for link in [*SERVICES, "forwarder"]), "roll"]


class Kills(Rig):
    def test_one_nats_server(self) -> None:
        self.endure(1, KILLS * 10 + OTHERS * 2 if SLOW else KILLS + OTHERS)

    def test_three_nats_servers(self) -> None:
        self.endure(3, KILLS * 6 + ["lose nats"] * 4 + OTHERS if SLOW else ["lose nats", "kill graph"])

    def test_the_last_deliveries_before_a_lull_are_lost_on_the_way(self) -> None:
        self.start()
        site = self.open_site()
        for share in (0.01, 0.02, 0.03):
            self.links["graph"].cut(Cut.ONE_WAY)
            site.send(share)
            eventually("the stream has them", lambda: site.spool()["bytes"] == 0)
            self.links["graph"].heal()
            self.catch_up()

    @unittest.skipUnless(SLOW, "slow; `make test-faults-all` runs it")
    def test_trusted_time_moves_when_the_exporter_is_silent_and_not_when_the_link_is(self) -> None:
        def event_time() -> str:
            return str(self.services["graph"].report()["graph"]["detector"]["event_time"])

        self.start()
        self.open_site().send(0.01)
        self.catch_up()
        last = event_time()
        self.links["forwarder"].cut(Cut.RESET)
        time.sleep(40)
        self.assertEqual(event_time(), last)
        self.links["forwarder"].heal()
        self.site.fall_silent()
        eventually("the last step is closed", lambda: event_time() > last)

    def endure(self, servers: int, faults: list[str]) -> None:
        self.dice = random.Random(SEED)
        self.dice.shuffle(faults)
        self.start(servers)
        site = self.open_site(SEED)
        for number, fault in enumerate(faults, 1):
            with site.sending(number / (len(faults) + 1), seconds=1):
                time.sleep(self.dice.uniform(0.1, 0.9))
                if fault != "kill forwarder":
                    self.strike(*fault.split())
            # UDP has no second chance, so the forwarder dies while it delivers, and not while it receives.
            if fault == "kill forwarder":
                site.forwarder.kill()
                site.forwarder.start()
            # Some faults strike a tenant that is still recovering from the last.
            if fault == "lose nats" or self.dice.random() < 0.7:
                self.catch_up()
            for lost in [server for server in self.nats if server.child.returncode is not None]:
                lost.start()
                self.wait_for_nats()
        site.send(1)
        repeated = self.expect_an_undisturbed_outcome()
        outcome = f"{site.sent} flows, {len(site.alerts)} alerts, {repeated} printed again"
        print(f"seed {SEED}: {outcome}, through {dict(Counter(faults))}", file=sys.stderr)

    def strike(self, fault: str, victim: str = "") -> None:
        pause = self.dice.uniform(0, 1)
        if fault == "roll":
            self.roll()
        elif fault == "cut":
            self.links[victim].cut(self.dice.choice(list(Cut)))
            time.sleep(0.5 + 2 * pause)
            self.links[victim].heal()
        else:
            process = self.dice.choice(self.nats) if victim == "nats" else self.services[victim]
            process.kill()
            if fault == "lose":
                shutil.rmtree(self.directory / process.name)
            else:
                time.sleep(pause)
                process.start()

    def roll(self) -> None:
        """As a Deployment does it: the stateless services overlap with their successors, and the others do not."""
        for name, start in (("ingest", self.start_ingest), ("inference", self.start_inference)):
            old, self.services[name] = self.services[name], start()
            old.stop()
        for name in ("graph", "correlation"):
            self.services[name].stop()
            self.services[name].start()
