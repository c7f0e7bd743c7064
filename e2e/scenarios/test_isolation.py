"""What one tenant's credentials can and cannot do to another."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.kube import CommandFailed, run, wait_until
from harness.release import PROBE
from harness.scenario import Scenario
from harness.tenant import Tenant
from harness.traffic import intrusion, story

BATCH = 10_000


class Isolation(Scenario):
    def probe(self, verb: str, credentials: Path, role: str, *options: str) -> str:
        with self.nats_user(credentials, role) as user:
            return run(PROBE, verb, *user, *options).strip()

    def infer(self, tenant: Tenant, *tls: str) -> str:
        with self.namespace.forward(f"service/{tenant.name}-inference", 50051) as port:
            return run(PROBE, "infer", f"--inference=127.0.0.1:{port}", *tls)

    def test_a_tenant_cannot_read_write_call_or_starve_another(self) -> None:
        capture = intrusion(self.directory)
        # With no graph pod to read it, A's stream fills up.
        a, b = self.tenant("a", paused=True, storage={"bufferMiB": 8}), self.tenant("b", **capture.spec)
        expected = story(capture.alerts)
        a.wait_for("BusReady", "Provisioned")
        b.wait_ready()
        of_a, of_b = a.save_credentials(self.directory / "a"), b.save_credentials(self.directory / "b")

        # A sends over ten times its quota, again and again, for as long as B takes to alert.
        with ThreadPoolExecutor() as pool:
            replaying = pool.submit(self.replay, capture, b)
            for _ in range(20):
                self.probe("send", of_a, "ingest", "--batches=160")
                if replaying.done() and story(b.alerts()) == expected:
                    break
            replaying.result()
        self.assertEqual(story(b.alerts()), expected)

        # Both use the same subjects and stream names, and each finds only its own flows there.
        self.assertEqual(self.probe("count", of_b, "graph"), str(capture.flows))
        self.assertEqual(self.probe("count", of_a, "graph"), str(15 * BATCH))
        b.wait_flows(capture.flows)

        accepted = "this pod holds the weights"
        trusting_b = f"--tls-ca={of_b}/ca.pem"
        self.assertIn(accepted, self.infer(b, f"--tls-identity={of_b}/graph.pem", trusting_b))
        self.assertNotIn(accepted, self.infer(b, f"--tls-identity={of_a}/graph.pem", trusting_b))
        self.assertNotIn(accepted, self.infer(b))
        refusals = self.namespace.metrics(b.pods("inference")[0])["spoor_inference_refused_connections_total"]
        self.assertGreaterEqual(refusals, 2)

        a.apply(storage={"bufferMiB": 8})
        a.wait_for("KeepingUp", "FlowsEvicted")

        def revoked() -> bool:
            try:
                self.probe("count", of_a, "graph")
            except CommandFailed as error:
                return "not connected" in str(error)
            return False

        a.delete()
        wait_until("A's credentials stop working", revoked)
        self.assertEqual(self.probe("count", of_b, "graph"), str(capture.flows))
