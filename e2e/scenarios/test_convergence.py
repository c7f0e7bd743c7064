"""The objects follow from the spec alone: not from its history, from drift, or from when the operator died."""

import json
import time

from harness import release, samples
from harness.dying_operator import run_operator
from harness.kube import Json, run, wait_until
from harness.samples import WORDS
from harness.scenario import Scenario, local_only, slow
from harness.snapshot import snapshot
from harness.tenant import UNSCHEDULED

# These act on something other than the objects, or only when a volume is made. Each has a test of its own.
ELSEWHERE = {
    "omitDefaults": "test_outputs",
    "gpu.maxReplicas": "test_gpu",
    "gpu.priority": "test_gpu",
    "gpu.scaleUpSeconds": "test_gpu",
    "gpu.scaleDownSeconds": "test_gpu",
    "storage.bufferMiB": "test_isolation",
    "storage.className": "test_new_volumes_take_the_class_and_size",
    "storage.graph.sizeGiB": "test_new_volumes_take_the_class_and_size",
    "storage.correlation.sizeGiB": "test_new_volumes_take_the_class_and_size",
    "storage.graph.existingClaim": "test_day_two",
    "storage.correlation.existingClaim": "test_day_two",
}
# A field that is valid only after another, or whose effect another would hide.
FIRST = ["gpu.minReplicas", "gpu.mode", "correlation.containment.soar.url"]
LAST = ["paused"]

PLAIN: Json = {"scheduling": UNSCHEDULED}
WITH_GPU: Json = PLAIN | {"gpu": {"maxReplicas": 2, "scheduling": UNSCHEDULED}}


class Convergence(Scenario):
    values = {"policy": {"imageRepositories": WORDS, "priorityClasses": WORDS, "ingressDomains": [samples.DOMAIN]}}

    def test_every_field_has_an_effect_and_no_history_shows(self) -> None:
        claim = {"accessModes": ["ReadOnlyMany"], "resources": {"requests": {"storage": "1Gi"}}}
        for word in WORDS:
            shared = {"apiVersion": "v1", "metadata": {"name": word, "labels": {"spoor.dev/shared": "true"}}}
            secret = shared | {"kind": "Secret", "stringData": dict.fromkeys(WORDS, word)}
            self.namespace.apply(secret, shared | {"kind": "PersistentVolumeClaim", "spec": claim})
        crd = json.loads(run("kubectl", "get", "crd", "tenantdetectors.spoor.dev", "-ojson"))
        schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        paths = FIRST + sorted(set(samples.paths(schema)) - set(FIRST + LAST) - set(ELSEWHERE)) + LAST

        tenant = self.tenant("acme", **PLAIN, credentialGeneration=1)
        plain = snapshot(tenant)
        tenant.delete()
        spec = WITH_GPU
        before = snapshot(tenant.apply(**spec))
        for path in paths:
            spec = samples.changed(spec, schema, path)
            after = snapshot(tenant.apply(**spec))
            ready = tenant.condition("Ready")
            self.assertTrue(after != before and ready["reason"] != "ApplyFailed", f"{path} has no effect: {ready}")
            before = after

        tenant.delete()
        self.assertEqual(snapshot(tenant.apply(**spec)), before)
        self.assertEqual(snapshot(tenant.apply(**PLAIN, credentialGeneration=1)), plain)

    def test_a_changed_secret_restarts_only_the_service_that_uses_it(self) -> None:
        def templates() -> dict[str, Json]:
            return {each["metadata"]["name"]: each["spec"]["template"] for each in tenant.objects("deployments")}

        self.namespace.kubectl("create", "secret", "generic", "token", "--from-literal=value=old")
        tenant = self.tenant("acme", **PLAIN, ingest={"http": {"token": {"secretName": "token", "key": "value"}}})
        self.assertIn("spoor.dev/shared=true", tenant.wait_for("Ready", "InvalidSpec"))
        self.namespace.kubectl("label", "secret", "token", "spoor.dev/shared=true")
        tenant.wait_for("Ready", "PodsFailing")
        before = templates()
        self.namespace.kubectl("patch", "secret", "token", '--patch={"stringData": {"value": "new"}}')
        wait_until("a pod is replaced", lambda: templates() != before)
        self.assertEqual([name for name, template in templates().items() if template != before[name]], ["acme-ingest"])

    def test_new_volumes_take_the_class_and_size(self) -> None:
        storage = {"className": "fast", "graph": {"sizeGiB": 7}, "correlation": {"sizeGiB": 2}}
        objects = snapshot(self.tenant("acme", paused=True, storage=storage))
        claims = [objects[f"PersistentVolumeClaim/acme-{service}-UID"]["spec"] for service in ("graph", "correlation")]
        sizes = [(claim["storageClassName"], claim["resources"]["requests"]["storage"]) for claim in claims]
        self.assertEqual(sizes, [("fast", "7Gi"), ("fast", "2Gi")])

    def test_drift_is_repaired_and_a_settled_tenant_causes_no_writes(self) -> None:
        tenant = self.tenant("acme")
        tenant.wait_ready()
        wanted, secret = snapshot(tenant), self.namespace.get("secret", "acme-credentials")["data"]
        self.namespace.kubectl("delete", "secret/acme-credentials", "networkpolicy/acme-graph")
        self.namespace.kubectl("scale", "deployment/acme-inference", "--replicas=2")
        self.namespace.kubectl("label", "service/acme-ingest", "spoor.dev/tenant-uid-", "spoor.dev/tenant-")
        self.namespace.kubectl("patch", "networkpolicy/acme-inference", "--patch", '{"spec": {"ingress": [{}]}}')
        wait_until("the drift is repaired", lambda: len(tenant.objects()) == len(wanted) and snapshot(tenant) == wanted)
        self.assertEqual(self.namespace.get("secret", "acme-credentials")["data"], secret)

        def quiet_through_two_reconciliations() -> bool:
            before = release.operator_writes()
            time.sleep(32)
            return release.operator_writes() == before

        wait_until("every figure is in", lambda: "flowsPerSecond" in tenant.status()["figures"])
        wait_until("the operator writes nothing", quiet_through_two_reconciliations, seconds=100)
        self.assertEqual(tenant.condition("Ready")["status"], "True")


@slow
@local_only
class DyingOperator(Scenario):
    values = {"operator": {"replicas": 0}}

    def setUp(self) -> None:
        # NATS needs an operator to have written its Secret.
        release.install()
        super().setUp()

    def test_killing_the_operator_after_each_write_changes_nothing(self) -> None:
        tenant = self.tenant("acme", **WITH_GPU)
        with run_operator():
            created = snapshot(tenant)
            changed = snapshot(tenant.apply(**PLAIN, logLevel="debug"))
            tenant.delete()
        for spec, expected in ((WITH_GPU, created), (PLAIN | {"logLevel": "debug"}, changed)):
            tenant.apply(**spec)
            deaths = 0
            while not tenant.status():
                with run_operator(die_after_first_change=True) as operator:
                    operator.wait(timeout=120)
                deaths += 1
            self.assertEqual(snapshot(tenant), expected)
            self.assertGreater(deaths, len(expected) if spec is WITH_GPU else 5)
