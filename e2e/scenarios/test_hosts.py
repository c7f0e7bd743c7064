"""Two tenants ask for one Ingress host."""

from harness import release
from harness.kube import Namespace, wait_until
from harness.release import SYSTEM
from harness.samples import DOMAIN
from harness.scenario import Scenario
from harness.tenant import UNSCHEDULED, Tenant


class Hosts(Scenario):
    values = {"policy": {"ingressDomains": [DOMAIN]}}

    def ask_for(self, name: str, namespace: Namespace) -> Tenant:
        namespace.share_secret("web", token="a-token-of-sixteen-characters")
        http = {"token": {"secretName": "web", "key": "token"}, "ingress": {"host": f"{name}.{DOMAIN}"}}
        tenant = Tenant(namespace, "acme").apply(scheduling=UNSCHEDULED, ingest={"http": http})
        wait_until("the operator has seen it", lambda: tenant.condition("BusReady"))
        return tenant

    def test_the_earlier_claim_holds_through_a_restart_and_then_passes_on(self) -> None:
        first, second = self.namespace, self.new_namespace()
        older = self.ask_for("other", first)
        holder = self.ask_for("wanted", second)
        self.ask_for("wanted", first)
        self.assertEqual([len(each.objects("ingresses")) for each in (older, holder)], [0, 1])
        self.assertNotIn(second.name, older.wait_for("Published", "HostTaken"))
        self.assertEqual(len(older.objects("deployments")), 4)

        # The claim does not depend on the Ingress, which goes while no operator can put it back.
        SYSTEM.kubectl("scale", "deployment/spoor-operator", "--replicas=0")
        try:
            wait_until("the operator is gone", lambda: not SYSTEM.all("pods", release.OPERATOR))
            second.kubectl("delete", "ingress", "--all")
        finally:
            SYSTEM.kubectl("scale", "deployment/spoor-operator", "--replicas=1")
        wait_until("the holder's Ingress is back", lambda: holder.objects("ingresses"))
        self.assertEqual((older.objects("ingresses"), older.condition("Published")["reason"]), ([], "HostTaken"))

        holder.delete()
        older.wait_for("Published", "HostClaimed")
        self.assertEqual(older.objects("ingresses")[0]["spec"]["rules"][0]["host"], f"wanted.{DOMAIN}")
