"""`spoor alerts` and `spoor status` through the kubeconfig, and the paths from correlation back to the graph."""

import json
import os
import subprocess
import urllib.error
import urllib.request

from harness.kube import Json, wait_until
from harness.release import SPOOR
from harness.scenario import Scenario
from harness.traffic import intrusion


class Analysts(Scenario):
    def plugin(self, *arguments: str) -> list[Json]:
        """Runs `kubectl spoor`, and reads its lines."""
        path = {"PATH": f"{self.directory}{os.pathsep}{os.environ['PATH']}"}
        command = ["kubectl", "spoor", *arguments, f"--namespace={self.namespace.name}", "--output=json"]
        done = subprocess.run(command, env=os.environ | path, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def test_campaigns_are_listed_across_tenants_and_judged(self) -> None:
        (self.directory / "kubectl-spoor").symlink_to(SPOOR)
        capture = intrusion(self.directory)
        victim, bystander = self.tenant("victim", **capture.spec), self.tenant("bystander")
        victim.wait_ready()
        bystander.wait_ready()
        self.replay(capture, victim)
        victim.wait_flows(capture.flows)

        campaigns = wait_until("a campaign is listed", lambda: self.plugin("alerts"))
        self.assertEqual({each["tenant"] for each in campaigns}, {f"{self.namespace.name}/victim"})
        [judged] = self.plugin("alerts", "false-positive", campaigns[0]["id"], "--tenant=victim")
        self.assertEqual(judged["state"], "dismissed")

        def delivered() -> Json | None:
            [status] = self.plugin("status", "--tenant=victim")
            return status if status["outputs"].get("/graph", {}).get("last_success") else None

        status = wait_until("the verdict is in the graph's stream", delivered)
        self.assertEqual((status["problems"], status["detector"]["flows"]), ([], capture.flows))
        self.assertEqual(len(status["collectors"][0]["detail"]["exporters"]), 1)
        self.assertEqual(len(self.plugin("status")), 2)

    def test_deleting_a_secret_withdraws_its_tokens_from_the_running_pod(self) -> None:
        token = "a-token-of-sixteen-characters"
        self.namespace.share_secret("analysts", read=token)
        tenant = self.tenant("acme", correlation={"api": {"readTokens": {"secretName": "analysts", "key": "read"}}})
        tenant.wait_ready()
        with self.namespace.forward("service/acme-correlation", 8480) as port:

            def answer() -> int:
                url, headers = f"http://127.0.0.1:{port}/api/v1/campaigns", {"Authorization": f"Bearer {token}"}
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                try:
                    with opener.open(urllib.request.Request(url, headers=headers), timeout=60) as reply:
                        return int(reply.status)
                except urllib.error.HTTPError as refusal:
                    return refusal.code

            self.assertEqual(answer(), 200)
            self.namespace.kubectl("delete", "secret", "analysts")
            wait_until("the token is refused", lambda: answer() == 401)
