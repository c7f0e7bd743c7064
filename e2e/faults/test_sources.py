"""The four services, with ingest's clock in the test's hands: uploads, silent sources and jumps."""

import json
import os
import socket
import time
import urllib.request
from unittest import mock

from analyst.live import HOUR, YEAR, FakeClock, netflow5, seconds_ahead, send
from analyst.stage import eventually, free_port

from faults.process import DIRECT, Json, Service
from faults.rig import Rig
from faults.site import TOKEN, spoor


class Sources(Rig):
    def setUp(self) -> None:
        super().setUp()
        self.start()
        self.clock = FakeClock(self.directory)
        self.http = f"127.0.0.1:{free_port()}"

    def restart_ingest(self, seconds: int, **more: object) -> None:
        """It follows the clock, which is this far ahead."""
        self.services["ingest"].stop()
        self.clock.set(seconds)
        settings = json.dumps({"http": {"token": {"secretName": "web", "key": "token"}}} | more)
        options = [f"--http={self.http}", f"--udp=127.0.0.1:{self.udp[1]}", f"--settings={settings}", "--secrets=."]
        with mock.patch.dict(os.environ, self.clock.environment):
            ingest = Service(self.directory, "ingest", "serve", "ingest", self._nats("ingest"), *options)
        self.services["ingest"] = self.own(ingest)

    def upload(self, site: int, client: str = "10.0.0.1") -> None:
        ends = {"id.orig_h": client, "id.orig_p": 50000, "id.resp_h": "198.51.100.1", "id.resp_p": 443}
        record = {"ts": time.time(), "proto": "tcp", "conn_state": "SF", "local_orig": True} | ends
        headers = {"Authorization": f"Bearer {TOKEN}", "Spoor-Site": str(site)}
        DIRECT.open(urllib.request.Request(f"http://{self.http}/v1/logs", json.dumps(record).encode(), headers)).close()

    def detector(self) -> Json:
        detector: Json = self.services["graph"].report()["graph"]["detector"]
        return detector

    def ingest(self) -> Json:
        ingest: Json = self.services["ingest"].report()["ingest"]
        return ingest

    def test_an_hourly_uploader_is_judged_by_its_rhythm_across_restarts(self) -> None:
        self.restart_ingest(0)
        self.upload(site=1)
        self.upload(site=2)
        self.restart_ingest(HOUR - 60)
        eventually("the tenant counts as receiving", lambda: self.ingest()["silence"] is None, seconds=20)
        self.upload(site=1)
        self.restart_ingest(2 * HOUR - 120)
        sources = eventually("the sources are remembered", lambda: self.ingest()["sources"])
        self.assertEqual([source["name"] for source in sources if source["silence"]], ["uploader at site 2"])
        self.assertIsNone(self.ingest()["silence"])

    def test_an_upload_says_which_end_is_local(self) -> None:
        self.restart_ingest(0, settingOfALaterRelease=True)
        self.upload(site=0, client="192.0.2.5")
        eventually("the graph has the flow", self.flows)
        self.assertEqual(self.detector()["hosts"], 1)

    def test_a_forwarder_passes_on_which_end_is_local_and_which_exporter_is_silent(self) -> None:
        self.restart_ingest(0)
        uplink = ["forward", f"--to=http://{self.http}", f"--token-file={self.directory}/web/token"]
        rows = [f"{time.time() - hours * HOUR},tcp,192.0.2.5,198.51.100.1,true" for hours in (3, 2)]
        (self.directory / "old.csv").write_text("\n".join(["start,proto,src_ip,dst_ip,src_local", *rows, ""]))
        spoor(*uplink, "--backfill", self.directory / "old.csv")
        eventually("the graph has the host", lambda: self.detector()["hosts"] == 1, seconds=20)

        udp = ("127.0.0.1", free_port(socket.SOCK_DGRAM))
        forwarder = self.own(Service(self.directory, "forwarder", *uplink, f"--udp=127.0.0.1:{udp[1]}"))
        send(netflow5("10.0.0.1", "198.51.100.1"), udp)
        eventually("the forwarder and its exporter are known", lambda: len(self.ingest()["sources"]) == 2)
        forwarder.stop()
        self.restart_ingest(600)
        sources = eventually("the sources are remembered", lambda: self.ingest()["sources"])
        self.assertEqual([source["silence"]["reason"] for source in sources], ["SourceSilent", "ForwarderAway"])

    def test_event_time_comes_back_from_the_future(self) -> None:
        self.restart_ingest(YEAR)
        send(netflow5("10.0.0.1", "198.51.100.1"), self.udp)
        eventually("the graph has the flows", self.flows)
        self.assertGreater(seconds_ahead(self.detector()["event_time"]), YEAR - HOUR)
        self.restart_ingest(0)
        eventually("it is the present", lambda: abs(seconds_ahead(self.detector()["event_time"])) < 60, seconds=60)
        self.assertEqual(self.detector()["hosts"], 1)
