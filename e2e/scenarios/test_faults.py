"""A campaign goes through the forwarder while the operator is killed, pods are doubled and the tenant is rolled."""

import json
import random
import subprocess
import time

from faults.link import Address, Link
from faults.site import TOKEN, TRUSTING, Site, spoor

from harness import release
from harness.dying_operator import run_operator
from harness.kube import Json, wait_until
from harness.scenario import Scenario, local_only, slow
from harness.tenant import SERVICES, Tenant

SPEC: Json = {"ingest": TRUSTING | {"http": {"token": {"secretName": "web", "key": "token"}}}}
OPERATOR_KILLS = 10


@slow
@local_only
class Faults(Scenario):
    def endpoint(self) -> Address:
        return self.namespace.get("service", "acme-ingest-http")["spec"]["clusterIP"], 8080

    def open_site(self) -> Site:
        """On the node, which reaches Services. The forwarder sends in the clear only to loopback."""
        self.link = Link(self.endpoint())
        self.addCleanup(self.link.close)
        site = Site(self.directory, self.link.address)
        self.addCleanup(site.close)
        return site

    def create_tenant(self) -> Tenant:
        self.namespace.share_secret("web", token=TOKEN)
        tenant = self.tenant("acme", **SPEC)
        tenant.wait_ready()
        return tenant

    def expect_an_undisturbed_outcome(self, tenant: Tenant, site: Site) -> None:
        """A pod's log ends with it, so each campaign's last alert is compared with what is stored."""
        expected = {alert["id"]: alert for alert in map(json.loads, site.alerts)}
        for merged in [each for alert in expected.values() for each in alert.get("merged", [])]:
            expected.pop(merged, None)

        def told(alerts: list[Json]) -> dict[str, list[object]]:
            """An id ends in its tenant's tag, and a revision also counts the updates of a campaign's traffic."""
            return {alert["id"].split("-")[0]: [alert["hosts"], alert["stages"]] for alert in alerts}

        def stored() -> list[Json]:
            options = [f"--namespace={self.namespace.name}", "--tenant=acme", "--output=json"]
            listed = map(json.loads, spoor("alerts", *options).splitlines())
            return [json.loads(spoor("alerts", "show", campaign["id"], *options)) for campaign in listed]

        tenant.wait_ready()
        tenant.wait_flows(len(site.rows))
        wait_until("correlation has read everything", lambda: tenant.report("correlation")["backlog"] == 0)
        wait_until("the campaigns are whole", lambda: told(stored()) == told(list(expected.values())))
        self.assertEqual(tenant.report("correlation")["openCampaigns"], len(expected))

    def follow_manual(self, words: str) -> None:
        """Runs the block of commands that has these words."""
        (block,) = [each for each in (release.ROOT / "docs/state.md").read_text().split("```") if words in each]
        setup = f'kubectl() {{ command kubectl --namespace {self.namespace.name} "$@"; }}; IMAGE={release.IMAGE}'
        subprocess.run(["bash", "-ec", setup + block.removeprefix("sh")], cwd=self.directory, check=True)

    def test_operator_kills_rolling_upgrades_and_a_second_graph_pod(self) -> None:
        tenant, dice = self.create_tenant(), random.Random(1)
        site = self.open_site()
        release.install(operator={"replicas": 0})
        wait_until("the chart's operator is gone", lambda: not release.SYSTEM.all("pods", release.OPERATOR))

        with site.sending(0.1, seconds=5):
            self.namespace.kubectl("scale", "deployment/acme-graph", "--replicas=2")
            logs = ["logs", "--selector", tenant.selector("graph")]
            wait_until("the second is turned away", lambda: "in use by another spoor" in self.namespace.kubectl(*logs))
            self.assertEqual(len(tenant.pods("graph")), 1)

        first_pods = set(tenant.pods())
        for kill in range(1, OPERATOR_KILLS + 1):
            with site.sending(0.1 + 0.8 * kill / OPERATOR_KILLS, seconds=2), run_operator() as operator:
                # Another log level changes every pod's template, as a new image does.
                tenant.apply(**SPEC, logLevel=["info", "warn"][kill // 4 % 2])
                time.sleep(dice.uniform(0.1, 3))
                operator.kill()
        release.install()
        site.send(1)
        self.expect_an_undisturbed_outcome(tenant, site)
        self.assertEqual((len(tenant.pods()), first_pods & set(tenant.pods())), (len(SERVICES), set()))

    def test_a_backup_is_restored_as_the_manual_says(self) -> None:
        tenant = self.create_tenant()
        site = self.open_site()
        site.send(0.7)
        tenant.wait_flows(site.sent)
        # It saves a checkpoint as it stops.
        self.namespace.kubectl("delete", "pod", "--selector", tenant.selector("graph"))
        tenant.wait_flows(site.sent)
        self.follow_manual("-- spoor backup")

        tenant.delete()
        self.namespace.kubectl("delete", "pvc", "--selector", tenant.selector())
        tenant.apply(**SPEC, paused=True).wait_for("Ready", "Paused")
        self.follow_manual("-- spoor restore")
        tenant.apply(**SPEC).wait_ready()
        self.assertEqual(tenant.flows(), site.sent)
        self.link.targets = [self.endpoint()]
        site.send(1)
        self.expect_an_undisturbed_outcome(tenant, site)
