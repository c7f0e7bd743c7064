"""Writes the files of a sample. A name that ends in `.gz` is compressed."""

import gzip
import io
import json
import shutil
import sqlite3
import tarfile
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path


def write_bytes(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    return path


def write_text(path: Path, text: str) -> Path:
    return write_bytes(path, text.encode())


def write_json(path: Path, value: object) -> Path:
    return write_text(path, json.dumps(value, indent=1) + "\n")


def write_json_lines(path: Path, values: Iterable[object]) -> Path:
    return write_text(path, "".join(json.dumps(value) + "\n" for value in values))


def write_archive(path: Path, files: Iterable[Path]) -> None:
    """A tar archive with no directories in it."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for file in sorted(files):
            archive.add(file, file.name)
    write_bytes(path, content.getvalue())


def write_sql(path: Path, state: Path) -> None:
    """Reads a copy of the database, because closing the original would fold its write-ahead log into it."""
    with tempfile.TemporaryDirectory() as copy:
        for file in state.glob("campaigns.sqlite*"):
            shutil.copy(file, copy)
        with closing(sqlite3.connect(Path(copy, "campaigns.sqlite"))) as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            write_text(path, "\n".join([f"PRAGMA user_version = {version};", *database.iterdump(), ""]))
