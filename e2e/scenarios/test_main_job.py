"""Flows in over UDP, campaigns out, for one tenant and not its neighbour."""

from harness.kube import wait_until
from harness.scenario import Scenario
from harness.traffic import intrusion, story


class MainJob(Scenario):
    def test_a_replayed_intrusion_gives_the_alerts_of_spoor_detect(self) -> None:
        capture = intrusion(self.directory)
        victim, bystander = self.tenant("victim", **capture.spec), self.tenant("bystander")
        expected = story(capture.alerts)
        self.assertTrue(all(expected), "spoor detect finds nothing, so there is nothing to compare")
        victim.wait_ready()
        bystander.wait_ready()

        self.replay(capture, victim)
        victim.wait_flows(capture.flows)
        wait_until(f"the alerts name {expected}", lambda: story(victim.alerts()) == expected)
        self.assertEqual({alert["tenant"] for alert in victim.alerts()}, {"victim"})
        self.assertEqual((bystander.flows(), bystander.alerts()), (0, []))

        def figures_show_it() -> bool:
            figures = victim.status()["figures"]
            return bool(figures.get("hosts") and figures.get("openCampaigns"))

        wait_until("the status shows hosts and a campaign", figures_show_it)
        self.assertEqual(bystander.condition("ReceivingFlows")["status"], "False")
        columns = self.namespace.kubectl("get", "td").split()[:7]
        self.assertEqual(columns, ["NAME", "READY", "PHASE", "FLOWS/S", "HOSTS", "CAMPAIGNS", "GPUS"])
        self.assertIn("Running", [event["reason"] for event in self.namespace.all("events")])

        victim.delete()
        self.assertEqual(len(bystander.pods()), 4)
