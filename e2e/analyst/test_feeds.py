"""A source of intelligence that answers with nothing, or with nonsense, keeps its last good indicators."""

import json
from typing import Any

from analyst.adversity import Adversity
from analyst.stage import eventually

LIST = b"203.0.113.1\n203.0.113.234\n"
ADDRESSES = LIST.decode().split()
EVENT = {"Event": {"uuid": "a", "Attribute": [{"type": "ip-dst", "value": ip, "to_ids": True} for ip in ADDRESSES]}}
OBJECTS = [{"id": f"indicator--{ip}", "pattern": f"[ipv4-addr:value = '{ip}']"} for ip in ADDRESSES]
# Each feed's type, and what it answers once it has broken.
ACCIDENTS = {
    "blank": ("file", b""),
    "heading": ("file", b"# Updated hourly\n"),
    "page": ("file", b"<html><a href='https://login.example.com'>Sign in</a></html>"),
    "notice": ("file", b"Please sign in at portal.example.com\n"),
    "outage": ("file", b"feeds.example.com is down for maintenance\n"),
    "table": ("file", b"ip,first_seen\n"),
    "bundle": ("file", b'{"type":"bundle","objects":[]}'),
    "misp": ("misp", b"{}"),
    "misp-feed": ("misp-feed", b'{"error":"sign in"}'),
    "taxii": ("taxii", b"{}"),
}


def sound_answer(kind: str, path: str, request: bytes) -> bytes:
    if kind == "misp":
        return json.dumps({"response": [EVENT] if json.loads(request)["page"] == 1 else []}).encode()
    if kind == "misp-feed":
        return json.dumps({"a": {"timestamp": 1}} if path.endswith("manifest.json") else EVENT).encode()
    return json.dumps({"objects": OBJECTS}).encode() if kind == "taxii" else LIST


class Feeds(Adversity):
    def outcomes(self, names: list[str]) -> dict[str, tuple[int, bool]]:
        """Each source's number of indicators, and whether it has a problem."""

        def tried() -> Any:
            feeds = self.status()["feeds"]
            return all(name in feeds and (feeds[name]["problem"] or feeds[name]["last_success"]) for name in names)

        eventually("every source has been tried", tried, 30)
        feeds = self.status()["feeds"]
        return {name: (feeds[name]["count"], bool(feeds[name]["problem"])) for name in names}

    def test_every_kind_of_feed_outlasts_an_accident_and_can_be_emptied_on_purpose(self) -> None:
        replies: dict[str, bytes] = {}

        def answer(path: str, request: bytes) -> tuple[int, bytes]:
            name = path.split("/")[1]
            return 200, replies[name] if name in replies else sound_answer(ACCIDENTS[name][0], path, request)

        url, names = self.server(answer), list(ACCIDENTS)
        feeds = [{"name": name, "type": kind, "url": f"{url}/{name}/"} for name, (kind, _) in ACCIDENTS.items()]
        self.start(feeds=feeds)
        self.assertEqual(self.outcomes(names), dict.fromkeys(names, (2, False)))

        replies.update({name: accident for name, (_, accident) in ACCIDENTS.items()})
        for _ in range(2):
            self.kill()
            self.start(feeds=feeds)
            self.assertEqual(self.outcomes(names), dict.fromkeys(names, (2, True)))

        replies["blank"] = b"# empty\n"
        self.kill()
        self.start(feeds=feeds)
        self.assertEqual(self.outcomes(["blank"]), {"blank": (0, False)})

    def test_a_list_of_the_promised_length_needs_no_last_line_break(self) -> None:
        replies = [LIST]
        feeds = [{"name": "list", "type": "file", "url": self.server(lambda *_: (200, replies[-1]))}]
        self.start(feeds=feeds)
        self.assertEqual(self.outcomes(["list"]), {"list": (2, False)})
        replies.append(b"203.0.113.7")
        self.kill()
        self.start(feeds=feeds)
        self.assertEqual(self.outcomes(["list"]), {"list": (1, False)})

    def test_a_file_that_is_wiped_keeps_its_indicators_while_its_neighbour_grows_and_across_a_restart(self) -> None:
        folder = self.directory / "lists"
        folder.mkdir()
        (folder / "a.txt").write_bytes(LIST)
        (folder / "b.txt").write_text("198.51.100.1\n")
        self.options = ["--intel=lists"]
        self.start()
        self.assertEqual(self.outcomes(["lists"]), {"lists": (3, False)})

        (folder / "b.txt").write_text("198.51.100.1\n198.51.100.2\n")
        (folder / "a.txt").write_text("")
        eventually("the wiped file is noticed", lambda: self.outcomes(["lists"]) == {"lists": (4, True)}, 20)
        self.kill()
        self.start()
        self.assertEqual(self.outcomes(["lists"]), {"lists": (4, True)})
        self.raise_campaigns(range(1, 2))

    def test_a_daily_run_still_alerts_when_its_list_has_been_wiped(self) -> None:
        daily = ["detect", "--state=state", "--intel=list.txt", "--output=json", "flows.csv"]
        (self.directory / "list.txt").write_bytes(LIST)
        self.write_flows(range(5, 6))
        self.assertEqual(self.spoor(*daily), "")
        (self.directory / "list.txt").write_text("")
        self.write_flows(range(1, 2))
        self.assertIn("10.0.0.1", self.spoor(*daily))
