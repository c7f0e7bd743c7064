"""Mistakes in settings are refused, and a state directory carries on as its last run left it."""

import shutil
import subprocess
from pathlib import Path

from analyst.live import DAY, HOUR, LiveStage
from analyst.stage import SPOOR, eventually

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

    def test_a_refusal_gives_no_advice_that_does_not_fit(self) -> None:
        for text in ("logLevel: debug", "detection: {}\ndetection: {}", "detection: {}\n---\ningest: {}"):
            said = self.refusal(*self.run_options(), "--config=" + self.write("spoor.yaml", text))
            self.assertNotRegex(said, "nearest|DuplicateKeyPolicy|from_str")

    def test_a_comment_in_a_file_of_tokens_is_no_token(self) -> None:
        self.start_live()
        ada, grace, comment, name = "a" * 24, "g" * 24, "#left-the-company-2026", "edsger@example.com"
        self.write("state/triage.token", f"ada {ada} # night shift", f"grace {grace} {comment}", f"{name} #{'e' * 24}")
        for token, expected in ((ada, 0), (grace, 0), (name, 1)):
            done = self.attempt("status", f"--url={self.url}", "--token-file=" + self.write("mine", token))
            self.assertEqual(done.returncode, expected, done.stderr)
        self.stop()
        self.assertIn("triage.token, line 3", self.refusal(*self.run_options()))

    def test_a_limit_that_leaves_out_much_is_a_problem_until_it_is_raised(self) -> None:
        self.start_live("--config=" + self.write("spoor.yaml", "detection: {maxNodes: 1}"))
        for host in ("10.0.0.1", "10.0.0.2"):
            self.connect(host)
        eventually("it is a problem", lambda: "detection.maxNodes" in "".join(self.status()["problems"]))
        self.assertIn("node limit", self.health_page())
        self.stop()
        self.start_live("--config=" + self.write("spoor.yaml", "detection: {}"))
        self.assertEqual(self.status()["problems"], [])

    def test_a_line_that_is_deleted_from_the_configuration_goes_back_to_its_default(self) -> None:
        self.start_live(
            "--config=" + self.write("spoor.yaml", "detection: {internal: [192.0.2.0/24], sensitivity: low}")
        )
        self.stop()
        self.assertRegex(self.detect_day(0, "--state=state")[1], "remembered.*192.0.2.0/24.*low")
        self.start_live("--config=" + self.write("spoor.yaml", "detection: {}"))
        self.stop()
        alerts, said = self.detect_day(0, "--state=state")
        self.assertTrue(alerts)
        self.assertNotIn("remembered", said)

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

    def test_nor_does_it_after_a_backup_is_restored(self) -> None:
        for state in ("state", "undisturbed"):
            self.detect_day(0, f"--state={state}")
        self.start_live()
        self.connect()
        self.stop()
        self.spoor("backup", "--state=state", "--output=backup")
        with (self.directory / "backup").open() as backup:
            subprocess.run([SPOOR, "restore", "--state=restored"], cwd=self.directory, stdin=backup, check=True)
        self.assertEqual(self.detect_day(1, "--state=restored"), self.detect_day(1, "--state=undisturbed"))

    def test_nor_does_one_that_came_before_any_file(self) -> None:
        self.start_live()
        self.connect()
        self.stop()
        self.assertEqual(self.detect_day(0, "--state=state"), self.detect_day(0, "--state=undisturbed"))
