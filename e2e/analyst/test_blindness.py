"""A tenant that cannot see all of its network says so."""

import json

from analyst.live import LiveStage, template_only
from analyst.stage import eventually


class Blindness(LiveStage):
    def expect_everywhere(self, words: str, metric: str) -> None:
        self.assertIn(words, " ".join(self.status()["problems"]))
        self.assertIn(words, self.spoor("status", f"--url={self.url}", "--token-file=state/read.token"))
        self.assertIn(words, self.health_page())
        eventually(f"there is {metric}", lambda: metric in self.metrics(), seconds=20)

    def restart_later(self, seconds: int, *options: str) -> None:
        self.stop()
        self.clock.set(seconds)
        self.start_live(*options)

    def test_wrong_ranges(self) -> None:
        self.start_live("--internal=172.16.0.0/12")
        self.connect("10.1.2.3")
        self.expect_everywhere("10.1.2.0/24", "spoor_graph_unscored_ratio 1\n")
        self.restart_later(0, "--internal=10.0.0.0/8")
        self.assertEqual(self.status()["problems"], [])

    def test_one_silent_site_of_two(self) -> None:
        sites = [{"id": site, "exporters": [f"127.0.0.{site}/32"]} for site in (2, 3)]
        config = "--config=" + self.write("spoor.yaml", json.dumps({"ingest": {"sites": sites}}))
        self.start_live(config)
        for exporter in ("127.0.0.2", "127.0.0.3"):
            self.connect(exporter=exporter)
        self.assertEqual(self.status()["problems"], [])
        self.restart_later(600, config)
        self.connect(exporter="127.0.0.2")
        self.expect_everywhere("exporter 127.0.0.3 has sent no flows", "spoor_ingest_silent_sources 1\n")
        self.assertEqual(len(self.status()["problems"]), 1)

        self.write("spoor.yaml", json.dumps({"ingest": {"retiredSources": ["exporter 127.0.0.3"]}}))
        self.restart_later(600, config)
        self.assertEqual(self.status()["problems"], [])

    def test_an_exporter_that_now_sends_only_templates(self) -> None:
        self.start_live()
        self.connect()
        self.clock.set(600)

        def reason() -> object:
            self.send(template_only())
            return (self.status()["collectors"][0]["silence"] or {}).get("reason")

        # The process follows the clock once its new time has lasted. At that moment the last template is old too.
        eventually("the silence is put down to the records", lambda: reason() == "NoFlowRecords", seconds=45)
        self.send(template_only())
        eventually("the cause is named", lambda: "but no flows" in " ".join(self.status()["problems"]), seconds=20)
