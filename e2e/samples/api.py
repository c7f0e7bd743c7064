"""A client of the API."""

import json
import urllib.error
import urllib.request
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any

from faults.process import DIRECT, Json

STATES = ["open", "review", "confirmed", "dismissed", "suppressed"]
TOKENS = {scope: f"the-sample-{scope}-token" for scope in ("read", "triage", "events")}


def request(method: str, url: str, body: bytes | None, headers: dict[str, str]) -> Any:
    with DIRECT.open(urllib.request.Request(url, body, headers, method=method), timeout=60) as reply:
        return json.loads(reply.read() or "null")


class Api:
    def __init__(self, address: str) -> None:
        self.address = address

    def call(self, method: str, path: str, body: object = None) -> Any:
        token = TOKENS["events" if path == "events" else "triage"]
        content = None if body is None else json.dumps(body).encode()
        return request(method, f"http://{self.address}/api/v1/{path}", content, {"Authorization": f"Bearer {token}"})

    def items(self, path: str) -> list[Json]:
        return list(self.call("GET", path)["items"])

    def has_finding(self, finding: str) -> bool:
        """A finding's id leads to its campaign."""
        try:
            return bool(self.call("GET", f"campaigns/{finding}"))
        except urllib.error.HTTPError as refusal:
            if refusal.code != HTTPStatus.NOT_FOUND:
                raise
            return False

    def judge(self, campaign: str, judgement: str, note: str) -> None:
        self.call("PUT", f"campaigns/{campaign}/verdict", {"judgement": judgement, "note": note})

    def describe(self, hosts: Iterable[str]) -> Json:
        """Everything that can be read, by its path."""
        paths = ["status", "suppressions", "requests?limit=500", "assets?limit=500", "audit?limit=500"]
        for state in STATES:
            queue = f"campaigns?state={state}&limit=500"
            paths += [queue, *(f"campaigns/{item['id']}" for item in self.items(queue))]
        paths += [f"hosts/{host}" for host in hosts]
        return {path: self.call("GET", path) for path in paths}
