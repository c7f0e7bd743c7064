"""The console and the report, in headless Chromium."""

import shutil

from playwright.sync_api import expect, sync_playwright

from analyst.stage import Stage, eventually

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Console(Stage):
    def setUp(self) -> None:
        super().setUp()
        chromium = self.enterContext(sync_playwright()).chromium
        self.page = chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        self.page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        self.requested: list[str] = []
        self.page.on("request", lambda request: self.requested.append(request.url))

    def sign_in(self, token: str) -> None:
        self.page.goto(self.url)
        self.page.get_by_label("Token").fill(token)
        self.page.get_by_role("button", name="Sign in").click()

    def test_a_verdict_on_the_demo_campaign_outlasts_a_restart(self) -> None:
        self.spoor("demo", "--state=state")
        checkpoint = self.directory / "state/latest.checkpoint"
        untaught = checkpoint.read_bytes()
        self.start()
        self.sign_in(self.token("events"))
        expect(self.page.get_by_role("alert")).to_be_visible()
        self.sign_in(self.token("triage"))
        self.page.locator("a.story").first.click()
        expect(self.page.locator("svg.graph .victim").nth(1)).to_be_visible()
        expect(self.page.get_by_role("columnheader", name="Usual").first).to_be_visible()
        self.page.get_by_label("Note").fill("Seen on the endpoint too")
        self.page.get_by_role("button", name="True positive").click()
        expect(self.page.locator("#state")).to_have_text("Confirmed")
        eventually("the model has it", lambda: checkpoint.read_bytes() != untaught)

        self.kill()
        self.start()
        self.page.reload()
        expect(self.page.locator("#state")).to_have_text("Confirmed")
        expect(self.page.get_by_text("Seen on the endpoint too")).to_be_visible()
        self.page.locator("aside a.mono").first.click()
        expect(self.page.get_by_text("Connections opened")).to_be_visible()
        self.assertEqual([url for url in self.requested if not url.startswith(self.url)], [])

    def test_a_reader_sees_outside_text_as_text_and_cannot_judge(self) -> None:
        self.start()
        [id] = self.raise_campaigns(range(1, 2))
        self.sign_in(self.token("read"))
        self.page.locator("a.story").click()
        expect(self.page.locator("p.summary")).to_contain_text("<b>bold</b>")
        expect(self.page.get_by_role("button", name="True positive")).to_have_count(0)
        form: dict[str, str | float | bool] = {"judgement": "false-positive"}
        self.assertEqual(self.page.request.post(self.page.url, form=form, headers={"Origin": self.url}).status, 403)
        self.page.get_by_role("link", name="Health").click()
        expect(self.page.get_by_role("cell", name="127.0.0.1", exact=True)).to_be_visible()

        self.page.get_by_role("button", name="Sign out").click()
        self.sign_in(self.token("triage"))
        self.page.locator("a.story").click()
        self.assertEqual(self.page.request.post(self.page.url, form=form).status, 403, "a form from nowhere")
        self.page.get_by_role("link", name="Suppress…").click()
        self.page.get_by_label("Reason").fill("Our sandbox")
        self.page.get_by_role("button", name="Suppress").click()
        expect(self.page.get_by_role("cell", name="Our sandbox")).to_be_visible()
        self.assertEqual(self.call("GET", f"campaigns/{id}")[1]["state"], "suppressed")

    def test_the_report_is_one_file_with_the_same_views(self) -> None:
        self.write_intelligence()
        self.write_flows(range(1, 3))
        self.spoor("detect", "--intel=intel.json", "--report=report.html", "flows.csv")
        self.page.goto((self.directory / "report.html").as_uri())
        self.page.locator("a.story:visible").first.click()
        expect(self.page.locator("p.summary:visible")).to_contain_text("<b>bold</b>")
        self.page.locator("aside a.mono:visible").first.click()
        expect(self.page.locator("td:visible", has_text="Connections opened")).to_have_count(1)
        self.assertEqual(len(self.requested), 1)
