"""A TenantDetector, as its author sees it."""

import base64
import json
from pathlib import Path

from harness.kube import Json, Namespace, wait_until

KINDS = "deployments,services,secrets,persistentvolumeclaims,networkpolicies,ingresses,poddisruptionbudgets"
SERVICES = ["ingest", "graph", "inference", "correlation"]
# For scenarios about objects, which need no processor for pods.
UNSCHEDULED: Json = {"nodeSelector": {"spoor.dev/no-such-node": "true"}}


class Tenant:
    def __init__(self, namespace: Namespace, name: str) -> None:
        self.namespace, self.name = namespace, name

    def manifest(self, spec: Json) -> Json:
        kind = {"apiVersion": "spoor.dev/v1alpha1", "kind": "TenantDetector"}
        return kind | {"metadata": {"name": self.name}, "spec": spec}

    def apply(self, **spec: object) -> "Tenant":
        self.namespace.apply(self.manifest(spec))
        return self

    def delete(self) -> None:
        self.namespace.kubectl("delete", "td", self.name, "--timeout=60s")
        wait_until(f"{self.name}'s objects are gone", lambda: not self.objects("pods,deployments,secrets,services"))

    def status(self) -> Json:
        """Empty until the operator has seen the present spec."""
        stored = self.namespace.get("td", self.name)
        status: Json = stored.get("status", {})
        return status if status.get("observedGeneration") == stored["metadata"]["generation"] else {}

    def condition(self, name: str) -> Json:
        return next((each for each in self.status().get("conditions", []) if each["type"] == name), {})

    def wait_for(self, condition: str, reason: str) -> str:
        """Returns the condition's message."""

        def reached() -> Json | None:
            found = self.condition(condition)
            return found if found.get("reason") == reason else None

        return str(wait_until(f"{self.name}'s {condition} has the reason {reason}", reached)["message"])

    def wait_ready(self) -> None:
        self.wait_for("Ready", "Running")

    def selector(self, component: str = "") -> str:
        return f"spoor.dev/tenant={self.name}" + (f",app.kubernetes.io/component={component}" if component else "")

    def objects(self, kinds: str = KINDS, component: str = "") -> list[Json]:
        return self.namespace.all(kinds, self.selector(component))

    def pods(self, component: str = "") -> list[str]:
        return self.namespace.ready_pods(self.selector(component))

    def report(self, service: str) -> Json:
        pod = wait_until(f"{self.name} has a ready {service} pod", lambda: self.pods(service))[0]
        report: Json = json.loads(self.namespace.monitor(pod, "status"))[service]
        return report

    def flows(self) -> int:
        return int(self.report("graph")["detector"]["flows"])

    def wait_flows(self, count: int, seconds: float = 240) -> None:
        try:
            wait_until(f"{self.name} has seen {count} flows", lambda: self.flows() >= count, seconds)
        except AssertionError as error:
            error.add_note(f"graph: {self.report('graph')}\ningest has stored {self.report('ingest')['flows']}")
            raise
        assert self.flows() == count, "a flow was counted twice"

    def alerts(self) -> list[Json]:
        """What the present correlation pod has printed, but for mere updates of counts. Its log lines are JSON too."""
        log = self.namespace.kubectl("logs", f"deployment/{self.name}-correlation")
        return [line for line in map(json.loads, log.splitlines()) if "hosts" in line and line.get("news") != "traffic"]

    def save_credentials(self, directory: Path) -> Path:
        directory.mkdir(parents=True, exist_ok=True)
        for name, content in self.namespace.get("secret", f"{self.name}-credentials")["data"].items():
            (directory / name).write_bytes(base64.b64decode(content))
        return directory
