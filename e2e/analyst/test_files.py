"""State is private wherever it is kept, and an output file is replaced only by a whole one."""

import os
import shutil
import subprocess
import unittest
from contextlib import suppress
from pathlib import Path

from analyst.adversity import Adversity, fetch
from analyst.stage import SPOOR, eventually

POD_USER = 65532


class Files(Adversity):
    def setUp(self) -> None:
        super().setUp()
        self.state = self.directory / "state"
        self.state.mkdir()
        self.state.chmod(0o777)
        self.write_intelligence()
        self.write_flows(range(1, 4))

    def shell(self, command: str) -> int:
        """Runs `spoor` under a umask that hides nothing."""
        script = ["bash", "-c", f'spoor() {{ "$0" "$@"; }}; {command}', str(SPOOR)]
        done = subprocess.run(script, cwd=self.directory, umask=0, restore_signals=False, capture_output=True)
        return done.returncode

    def open_to_others(self, directory: Path) -> list[str]:
        return sorted(path.name for path in directory.rglob("*") if path.stat().st_mode & 0o077)

    def test_new_state_is_private_in_a_directory_that_is_not(self) -> None:
        self.assertEqual(self.shell("spoor detect --state state --intel intel.json flows.csv"), 0)
        self.assertEqual(self.open_to_others(self.state), [])
        url = self.server(lambda _path, _body: (200, b"203.0.113.1\n"))
        self.start(feeds=[{"name": "list", "type": "file", "url": url}])
        eventually("the feed is saved", (self.state / "list.indicators").exists)
        self.assertTrue((self.state / "campaigns.sqlite-wal").exists())
        self.assertEqual(self.open_to_others(self.state), [])

    def test_state_that_was_left_open_becomes_private_and_other_files_are_left_alone(self) -> None:
        self.start()
        self.kill()
        (self.state / "notes.txt").write_text("The user's own.")
        for path in self.state.iterdir():
            path.chmod(0o664)
        self.start()
        self.assertEqual(self.open_to_others(self.state), ["notes.txt"])
        self.assertEqual(self.state.stat().st_mode & 0o777, 0o777)

    def test_backups_and_restored_files_are_private(self) -> None:
        commands = [
            "spoor detect --state state flows.csv",
            "mkdir copies",
            "spoor backup --state state > copies/redirected",
            "mkdir restored",
            "spoor restore --state restored < copies/redirected",
        ]
        self.assertEqual(self.shell(" && ".join(commands)), 0)
        self.assertEqual(self.open_to_others(self.directory / "restored"), [])
        self.assertEqual(self.shell("spoor backup --state state --output copies/named"), 0)
        self.assertEqual(self.open_to_others(self.directory / "copies"), [])

    def test_a_spool_is_private(self) -> None:
        (self.directory / "token").write_text("a-token-that-is-long-enough")
        (self.state / "id").write_text("0123456789abcdef")
        (self.state / "id").chmod(0o644)
        url = self.server(lambda _path, _body: (503, b""))
        self.spawn(SPOOR, "forward", f"--to={url}", "--token-file=token", "--spool=state", f"--udp={self.udp}")

        def has_spooled() -> bool:
            with suppress(AssertionError):
                self.spoor("replay", f"--to={self.udp}", "flows.csv")
            return any(self.state.glob("*.segment"))

        eventually("flows are spooled", has_spooled, 30)
        self.assertEqual(self.open_to_others(self.state), [])

    @unittest.skipUnless(os.geteuid() == 0, "only root can act as a pod's user")
    def test_a_volume_that_is_reached_through_its_group_still_works(self) -> None:
        """As under Kubernetes' fsGroup, with files that another user made."""
        self.start()
        self.kill()
        for path in (self.state, *self.state.iterdir()):
            os.chown(path, 0, POD_USER)
            path.chmod(0o2770 if path.is_dir() else 0o660)
        self.directory.chmod(0o755)
        copy = shutil.copy(SPOOR, self.directory)
        user = ["setpriv", f"--reuid={POD_USER}", f"--regid={POD_USER}", "--clear-groups"]
        self.prefix = ["bash", "-c", f'exec {" ".join(user)} {copy} "$@"']
        self.start()
        self.raise_campaigns(range(1, 2))
        self.assertEqual(fetch(f"http://{self.monitor}/healthz")[0], 200)
        self.process.terminate()
        self.assertEqual(self.process.wait(60), 0)
        self.assertEqual((self.state / "latest.checkpoint").stat().st_mode & 0o777, 0o600)

    def test_an_output_that_cannot_be_finished_leaves_the_previous_one(self) -> None:
        self.assertEqual(self.shell("spoor detect --state state flows.csv"), 0)
        for name, command in {
            "report.html": "detect --intel intel.json flows.csv --report",
            "week.csv": "simulate --hosts 10 --days 1 --output",
            "backup.tar.zst": "backup --state state --output",
        }.items():
            with self.subTest(name):
                folder = self.directory / f"for-{name}"
                folder.mkdir()
                (folder / name).write_text("The previous one.")
                self.assertEqual(self.shell(f"ulimit -f 1; spoor {command} {folder / name}"), 1)
                self.assertEqual([path.read_text() for path in folder.iterdir()], ["The previous one."])
                self.assertEqual(self.shell(f"spoor {command} {folder / name}"), 0)
                self.assertGreater((folder / name).stat().st_size, 1024)

    def test_a_run_that_fails_leaves_no_empty_report(self) -> None:
        self.assertEqual(self.shell("spoor detect --report report.html missing.csv"), 1)
        self.assertFalse((self.directory / "report.html").exists())
