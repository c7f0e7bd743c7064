"""500 tenants on three NATS servers, with their pods left unscheduled."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import release
from harness.kube import wait_until
from harness.scenario import Scenario, local_only
from harness.tenant import UNSCHEDULED, Tenant

TENANTS, OBJECTS_EACH = 500, 15


def usage() -> dict[str, tuple[float, float]]:
    """By program on the local node, its CPU seconds and the highest peak of resident MiB."""
    programs: dict[str, tuple[float, float]] = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            name, status = (process / "comm").read_text().strip(), (process / "status").read_text()
            ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
        except OSError:
            continue
        peak, (seconds, highest) = re.search(r"VmHWM:\s*(\d+)", status), programs.get(name, (0, 0))
        programs[name] = (seconds + sum(map(int, ticks)) / 100, max(highest, int(peak[1]) / 1024 if peak else 0))
    return programs


@local_only
class ManyTenants(Scenario):
    values = {"nats": {"replicas": 3}, "tenantDefaults": {"scheduling": UNSCHEDULED, "storage": {"bufferMiB": 64}}}

    def _remove_namespace(self) -> None:
        """Deleting 7,500 objects takes minutes, and the local cluster is about to be thrown away."""

    def create(self, numbers: range) -> None:
        items = [Tenant(self.namespace, f"t{number}").manifest({}) for number in numbers]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}).encode()
        self.namespace.kubectl("create", "--validate=false", "-f-", stdin=manifest)

    def test_500_tenants(self) -> None:
        def applied() -> bool:
            metrics, writes = release.operator_metrics(), release.operator_writes()
            accounts = metrics.get("spoor_operator_accounts_provisioned_total", 0)
            return min(accounts, writes.get("Status", 0), writes.get("Deployment", 0) / 4) >= TENANTS

        before, started = usage(), time.monotonic()
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.create, [range(first, TENANTS, 4) for first in range(4)]))
        wait_until("every tenant is applied", applied, seconds=900, pause=2)
        elapsed, after = time.monotonic() - started, usage()

        print(f"\n{TENANTS} tenants applied in {elapsed:.0f} s; writes: {release.operator_writes()}")
        spent = {name: seconds - before.get(name, (0, 0))[0] for name, (seconds, _) in after.items()}
        print("CPU seconds:", ", ".join(f"{name} {seconds:.0f}" for name, seconds in spent.items() if seconds >= 1))
        kinds = "deploy,svc,secrets,pvc,netpol,pdb"
        self.assertEqual(self.namespace.kubectl("get", kinds, "-oname").count("\n"), TENANTS * OBJECTS_EACH)
        wait_until("every pod exists", lambda: self.namespace.kubectl("get", "pods").count("\n") > 4 * TENANTS, 900, 10)
        conditions = [each for td in self.namespace.all("td") for each in td["status"]["conditions"]]
        self.assertEqual(sum(each["reason"] == "Provisioned" for each in conditions), TENANTS)
        print(f"Operator's peak memory, once all 2,000 pods exist: {usage()['spoor-operator'][1]:.0f} MiB")
