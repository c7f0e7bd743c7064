"""Mistakes in settings are refused, and a state directory carries on as its last run left it."""

import shutil
import subprocess
from pathlib import Path

from analyst.live import DAY, HOUR, LiveStage
from analyst.stage import SPOOR

START = 1_772_000_000


class Options(LiveStage):
    def refusal(self, *arguments: str) -> str:
        try:
            done = subprocess.run([SPOOR, *arguments], cwd=self.directory, capture_output=True, text=True, timeout=10)
        except subprocess.TimeoutExpired:
            self.fail(f"{arguments} was accepted")
        self.assertEqual(done.returncode, 1)
        return done.stderr

    def write_day(self, day: int) -> str:
        flows = [(START + day * DAY + hour * HOUR, f"10.0.0.{day + 1}", f"203.0.113.{day + 1}") for hour in range(24)]
        return self.write_connections(f"{day}.csv", *flows)

    def detect_day(self, day: int, *options: str) -> tuple[list[dict[str, object]], str]:
        return self.detect("--intel=" + self.write("intel.txt", "203.0.113.0/24"), *options, self.write_day(day))

    def test_unknown_keys_are_refused_with_the_nearest_right_one(self) -> None:
        self.write("spoor.yaml", "detection:", "  internl: [10.0.0.0/8]", "ingest:", "  trustTimestamp: true")
        said = self.refusal(*self.run_options(), "--config=spoor.yaml")
        self.assertRegex(said, r"detection\.internl: .*`internal`")
        self.assertRegex(said, r"ingest\.trustTimestamp: .*`trustTimestamps`")

    def test_values_that_the_crd_refuses_are_refused(self) -> None:
        self.write(
            "spoor.yaml", "detection: {maxNodes: 0, internal: []}", "correlation: {containment: {minScore: 101}}"
        )
        said = self.refusal(*self.run_options(), "--config=spoor.yaml")
        for path in ("detection.maxNodes", "detection.internal", "correlation.containment.minScore"):
            self.assertIn(path, said)

    def test_the_forwarder_refuses_them_too(self) -> None:
        token = self.write("token", "a-token-that-is-long-enough")
        options = [f"--to={self.url}", f"--token-file={token}", f"--udp={self.udp}", f"--monitor={self.monitor}"]
        self.assertIn("`sites`", self.refusal("forward", *options, '--settings={"site": []}'))

    def test_the_tenant_is_remembered(self) -> None:
        self.detect_day(0, "--state=state", "--tenant=acme")
        alerts, _ = self.detect_day(1, "--state=state")
        self.assertEqual({alert["tenant"] for alert in alerts}, {"acme"})
        self.start_live()
        self.assertEqual(self.status()["tenant"], "acme")

    def test_the_weights_are_remembered_until_they_are_taken_back(self) -> None:
        weights = self.directory / "weights.safetensors"
        shutil.copy(Path(__file__).parents[2] / "samples/0.1.0/weights.safetensors", weights)
        self.detect_day(0, "--state=state", "--model=weights.safetensors")
        weights.unlink()
        self.assertIn("weights of the last run", self.refusal("detect", "--state=state", self.write_day(1)))
        self.detect_day(1, "--state=state", "--model=default")
        self.detect_day(2, "--state=state")

    def test_the_settings_of_a_configuration_file_are_remembered(self) -> None:
        self.start_live("--config=" + self.write("spoor.yaml", "detection: {maxNodes: 1}"))
        self.stop()
        flows = [(START, f"10.0.0.{host}", "198.51.100.1") for host in (1, 2)]
        self.assertIn("node limit", self.detect("--state=state", self.write_connections("flows.csv", *flows))[1])

    def test_a_live_flow_makes_no_older_file_be_skipped(self) -> None:
        for state in ("state", "undisturbed"):
            self.detect_day(0, f"--state={state}")
        for _ in range(2):
            self.start_live()
            self.connect()
            self.stop()
        expected = self.detect_day(1, "--state=undisturbed")
        self.assertTrue(expected[0])
        self.assertEqual(self.detect_day(1, "--state=state"), expected)

    def test_nor_does_one_that_came_before_any_file(self) -> None:
        self.start_live()
        self.connect()
        self.stop()
        self.assertEqual(self.detect_day(0, "--state=state"), self.detect_day(0, "--state=undisturbed"))
