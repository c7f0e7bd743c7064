"""How soon one tenant is ready, and how much memory its idle pods hold."""

import json
import time

from harness.kube import run
from harness.scenario import Scenario


def memory_mib(namespace: str) -> dict[str, tuple[float, float]]:
    """Each pod's working set and its anonymous part, as the kubelet reports them."""
    node = run("kubectl", "get", "nodes", "-ojsonpath={.items[0].metadata.name}")
    pods = json.loads(run("kubectl", "get", "--raw", f"/api/v1/nodes/{node}/proxy/stats/summary"))["pods"]
    memory = {pod["podRef"]["name"]: pod["memory"] for pod in pods if pod["podRef"]["namespace"] == namespace}
    return {name: (each["workingSetBytes"] / 2**20, each["rssBytes"] / 2**20) for name, each in memory.items()}


class Footprint(Scenario):
    def test_one_tenant(self) -> None:
        started = time.monotonic()
        self.tenant("acme").wait_ready()
        print(f"\nReady after {time.monotonic() - started:.1f} s")
        time.sleep(45)
        pods = memory_mib(self.namespace.name)
        self.assertEqual(len(pods), 4)
        for name, (working_set, anonymous) in sorted(pods.items()):
            print(f"{name}: working set {working_set:.1f} MiB, of which anonymous {anonymous:.1f}")
        print(f"Together: {sum(working_set for working_set, _ in pods.values()):.1f} MiB")
