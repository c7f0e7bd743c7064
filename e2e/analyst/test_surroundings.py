"""A full disk, a stalled reader or a crowd of strangers loses no alert and stops nothing."""

import fcntl
import json
import os
import resource
import subprocess
import unittest
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from analyst.adversity import Adversity, fetch, hold_connections
from analyst.stage import eventually


def extents(alerts: Iterable[Any]) -> set[tuple[str, ...]]:
    """Alerts that only bring totals up to date depend on the clock, so they count once."""
    return {(alert["id"], *alert["hosts"], *alert["stages"]) for alert in alerts}


class Pipes(Adversity):
    def full_pipe(self) -> tuple[int, int]:
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
        return reader, writer

    def test_a_stalled_reader_of_the_log_stops_neither_alerts_nor_the_api_nor_a_shutdown(self) -> None:
        reader, self.pipes["stderr"] = self.full_pipe()
        os.read(reader, 4096)
        self.options = ["--log-level=warn"]
        posts: list[bytes] = []

        def refuse_the_first(_: str, body: bytes) -> tuple[int, bytes]:
            posts.append(body)
            return (503 if len(posts) == 1 else 200), b""

        self.start(outputs=[self.webhook(self.server(refuse_the_first))])
        self.assertIn(b"the console is at", os.read(reader, 4096))
        os.write(self.pipes["stderr"], b"\n" * 4096)
        self.raise_campaigns(range(1, 2))
        eventually("the alert is sent again after a warning", lambda: len(posts) == 2, 20)
        self.assertEqual(self.call("GET", "status")[0], 200)
        self.process.terminate()
        self.assertEqual(self.process.wait(20), 0)

    def test_a_closed_log_and_output_stop_nothing(self) -> None:
        receiver, (reader, writer) = self.receiver(), os.pipe()
        os.close(reader)
        self.pipes = {"stdout": writer, "stderr": writer}
        self.options = ["--log-level=info"]
        self.start(outputs=[self.webhook(receiver.url)])
        os.close(writer)
        self.raise_campaigns(range(1, 3))
        eventually("the alerts arrive", lambda: len(receiver.posts) == 2, 20)
        self.assertIn("Broken pipe", self.status()["outputs"]["/stdout"]["problem"])

    def test_a_stalled_reader_of_the_alerts_shows_as_a_problem_and_misses_none(self) -> None:
        reader, self.pipes["stdout"] = self.full_pipe()
        self.start()
        [campaign] = self.raise_campaigns(range(1, 2))
        eventually("it shows", lambda: self.status()["outputs"]["/stdout"]["problem"], 20)
        with open(reader, closefd=False) as lines:
            self.assertEqual(json.loads(next(line for line in lines if line.strip()))["id"], campaign)
        eventually("it is over", lambda: not self.status()["outputs"]["/stdout"]["problem"], 20)


class Strangers(Adversity):
    def test_a_thousand_connections_without_a_token_stop_neither_the_api_nor_checkpoints(self) -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        self.prefix, self.options = ["prlimit", "--nofile=1024"], ["--checkpoint-seconds=0"]
        self.start()
        checkpoint = self.directory / "state/latest.checkpoint"
        first = checkpoint.read_bytes()
        slow_body = b"GET /api/v1/openapi.json HTTP/1.1\r\nhost: spoor\r\ncontent-length: 99\r\n\r\n"
        beginnings = [b"", b"GET / HT", slow_body]
        with (
            hold_connections(self.url.removeprefix("http://"), beginnings, 1100),
            hold_connections(self.monitor, beginnings, 1100),
        ):
            self.assertEqual(fetch(f"http://{self.monitor}/healthz")[0], 200)
            self.assertEqual(fetch(f"{self.url}/api/v1/openapi.json")[0], 200)
            self.raise_campaigns(range(1, 2))
            eventually("a checkpoint is saved", lambda: checkpoint.read_bytes() != first, 15)


class Quota(Adversity):
    """No file can grow or be written again. That gives other errors than a full disk, and needs no privileges."""

    def setUp(self) -> None:
        super().setUp()
        self.state = self.directory / "state"

    def take_room(self) -> None:
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    def give_room(self) -> None:
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    def test_alerts_go_out_once_and_the_problem_shows_until_there_is_room(self) -> None:
        receiver = self.receiver()
        self.options = ["--checkpoint-seconds=1"]
        self.start(outputs=[self.webhook(receiver.url)])
        self.take_room()
        self.write_flows(range(1, 10))
        self.spoor("replay", f"--to={self.udp}", "flows.csv")
        eventually("the alerts arrive all the same", lambda: len(receiver.posts) >= 9, 20)
        self.assertIn("cannot store findings", " ".join(self.status()["problems"]))
        self.assertEqual(fetch(f"http://{self.monitor}/healthz")[0], 503)
        self.assertEqual(fetch(f"http://{self.monitor}/healthz?probe=liveness")[0], 200)

        self.give_room()
        eventually("it is over", lambda: not self.status()["problems"], 60)
        eventually("nothing waits", lambda: self.status()["outputs"]["siem"]["count"] == 0, 20)
        stored = [item["id"] for item in self.call("GET", "campaigns")[1]["items"]]
        self.assertCountEqual([json.loads(body)["id"] for _, _, body in receiver.posts], stored)
        self.assertEqual(fetch(f"http://{self.monitor}/healthz")[0], 200)

    def alert_on_an_intrusion_and_stop(self) -> Any:
        """Returns the last alert."""
        self.spoor("simulate", "--hosts=12", "--days=5", "--output=week.csv")
        expected = self.spoor("detect", "--output=json", "--tenant=acme", "week.csv").splitlines()
        receiver = self.receiver()
        (self.directory / "none.txt").write_text("# empty\n")
        self.options = ["--intel=none.txt"]
        self.start(outputs=[self.webhook(receiver.url)])
        self.take_room()
        self.spoor("replay", f"--to={self.udp}", "--rate=20000", "week.csv")
        flows = len((self.directory / "week.csv").read_text().splitlines()) - 1
        eventually("the flows are in", lambda: self.status()["detector"]["flows"] >= 0.99 * flows, 60)
        self.process.terminate()
        self.assertEqual(self.process.wait(60), 1)
        arrived = [json.loads(body) for _, _, body in receiver.posts]
        self.assertGreater(len(extents(map(json.loads, expected))), 3)
        self.assertEqual(extents(arrived), extents(map(json.loads, expected)))
        return arrived[-1]

    def test_the_alerts_of_an_intrusion_are_out_before_a_stop(self) -> None:
        self.alert_on_an_intrusion_and_stop()


@unittest.skipUnless(os.geteuid() == 0, "only root can mount a small file system")
class FullDisk(Quota):
    def setUp(self) -> None:
        super().setUp()
        self.state.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "spoor-test", self.state], check=True)
        self.addCleanup(lambda: subprocess.run(["umount", self.state], check=True))

    def take_room(self) -> None:
        with suppress(OSError), open(self.state / "filler", "wb") as filler:
            filler.write(bytes(9 << 20))

    def give_room(self) -> None:
        (self.state / "filler").unlink()

    def test_the_alerts_of_an_intrusion_are_out_before_a_stop(self) -> None:
        last = self.alert_on_an_intrusion_and_stop()
        self.give_room()
        self.start()
        self.assertEqual(extents([self.call("GET", f"campaigns/{last['id']}")[1]]), extents([last]))
