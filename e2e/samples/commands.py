"""Runs `spoor` commands that end by themselves."""

import subprocess
from pathlib import Path

from analyst.stage import SPOOR


def spoor_bytes(*arguments: str | Path, stdin: bytes = b"", directory: Path | None = None) -> bytes:
    done = subprocess.run([SPOOR, *arguments], input=stdin, cwd=directory, capture_output=True, check=False)
    assert done.returncode == 0, f"spoor {' '.join(map(str, arguments))} failed: {done.stderr.decode()}"
    return done.stdout


def spoor(*arguments: str | Path, stdin: str = "", directory: Path | None = None) -> str:
    return spoor_bytes(*arguments, stdin=stdin.encode(), directory=directory).decode()
