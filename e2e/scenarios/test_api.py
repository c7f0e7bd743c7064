"""What the API server and the operator refuse."""

from harness import release
from harness.kube import CommandFailed, Json
from harness.scenario import Scenario
from harness.tenant import UNSCHEDULED, Tenant

MISTAKES: list[tuple[Json, str]] = [
    ({"detection": {"internal": ["10.0.0.0/33"]}}, "CIDR form"),
    ({"detection": {"internal": []}}, "at least one range"),
    ({"ingest": {"sites": [{"id": 1, "exporters": ["router"]}]}}, "CIDR form"),
    ({"collector": {"serviceType": "LoadBalancer"}}, "needs allowedExporters"),
    ({"gpu": {"minReplicas": 3, "maxReplicas": 2}}, "must not be above maxReplicas"),
    ({"gpu": {"replicas": 1}}, "needs mode: External"),
    ({"model": {"digest": "latest"}}, "spec.model.digest"),
    ({"resources": {"graph": {"limits": {"nvidia.com/gpu": 1}}}}, "nvidia.com/gpu"),
    ({"storage": {"graph": {"sizeGiB": 1}}}, "cannot shrink"),
    ({"paused": True}, "cannot go down"),
]


class Api(Scenario):
    def test_rules_reject_mistakes_and_say_why(self) -> None:
        tenant = self.tenant("acme", paused=True, credentialGeneration=1, storage={"graph": {"sizeGiB": 2}})
        for spec, message in MISTAKES:
            with self.subTest(spec), self.assertRaisesRegex(CommandFailed, message):
                self.namespace.apply(tenant.manifest(spec), dry_run=True)
        with self.assertRaisesRegex(CommandFailed, "starting with a letter"):
            Tenant(self.namespace, "3m").apply()
        with self.assertRaisesRegex(CommandFailed, "tenantDefaults/gpu"):
            release.helm("template", release.CHART, values={"tenantDefaults": {"gpu": {"maxReplica": 1}}})

    def test_applying_an_empty_object_removes_what_was_in_it(self) -> None:
        empties: list[Json] = [{"gpu": {}}, {}]
        for empty in empties:
            tenant = self.tenant("acme", scheduling=UNSCHEDULED, gpu={"maxReplicas": 1})
            tenant.wait_for("GpuGranted", "Granted")
            tenant.apply(**empty).wait_for("BusReady", "Provisioned")
            self.assertEqual(tenant.condition("GpuGranted"), {})

    def test_bad_tenants_say_what_is_wrong_and_hold_nobody_up(self) -> None:
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "thief-credentials"},
            "data": {"a": "YQ=="},
        }
        self.namespace.apply(secret)
        thief, stranger = self.tenant("thief"), self.tenant("stranger", image={"repository": "busybox"})
        # It fits the schema, and not the operator's 32-bit integer.
        undecodable = self.tenant("undecodable", resources={"graph": {"limits": {"memory": 2**40}}})
        good = self.tenant("good", scheduling=UNSCHEDULED)

        self.assertIn("is not this tenant's", thief.wait_for("Ready", "ApplyFailed"))
        self.assertIn("policy.imageRepositories", stranger.wait_for("Ready", "InvalidSpec"))
        self.assertIn("cannot read the spec", undecodable.wait_for("Ready", "InvalidSpec"))
        self.assertEqual([each.objects() for each in (thief, stranger, undecodable)], [[], [], []])
        self.assertEqual(self.namespace.get("secret", "thief-credentials")["data"], secret["data"])
        self.assertIn("node affinity/selector", good.wait_for("Ready", "PodsFailing"))
        self.assertEqual(len(good.objects("deployments")), 4)
