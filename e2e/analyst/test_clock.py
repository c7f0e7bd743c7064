"""A machine's clock that jumps costs `spoor run` neither its event time nor its baseline."""

import time

from analyst.live import DAY, HOUR, YEAR, LiveStage, seconds_ahead
from analyst.stage import eventually


class Clock(LiveStage):
    def event_time_ahead(self) -> float:
        return seconds_ahead(self.status()["detector"]["event_time"])

    def expect_time_to_run_with_the_clock(self) -> None:
        self.connect()
        eventually("event time is the present", lambda: abs(self.event_time_ahead()) < 30, seconds=20)
        first = self.status()["detector"]["event_time"]

        def has_moved() -> bool:
            self.connect()
            return bool(self.status()["detector"]["event_time"] != first)

        eventually("event time moves on", has_moved, seconds=20)

    def learn_two_hosts(self) -> None:
        yesterday = time.time() - DAY
        flows = [(yesterday + 600 * n, f"10.0.0.{1 + n % 2}", "198.51.100.1") for n in range(40)]
        self.detect("--state=state", self.write_connections("old.csv", *flows))

    def first_seen(self) -> object:
        graph = self.call("GET", "hosts/10.0.0.1")[1]["graph"]
        return graph and graph["first_seen"]

    def leave_state_in_the_future(self) -> None:
        self.start_live("--trust-timestamps")
        ahead = self.write_connections("ahead.csv", (time.time() + 300 * DAY, "10.0.0.9", "198.51.100.1"))
        self.spoor("replay", f"--to={self.udp}", ahead)
        eventually("event time is in the future", lambda: self.event_time_ahead() > 299 * DAY)
        self.stop()

    def test_a_brief_jump_is_ignored(self) -> None:
        self.start_live()
        self.connect()
        for jump in (YEAR, 3 * HOUR, -YEAR):
            self.clock.set(jump)
            # An exporter's times are moved onto the clock from its third datagram.
            for _ in range(3):
                self.connect()
            self.clock.set(0)
            self.assertLess(abs(self.event_time_ahead()), 30, f"after a jump of {jump} s")
        self.expect_time_to_run_with_the_clock()

    def test_a_clock_that_is_ahead_at_the_start_costs_no_baseline(self) -> None:
        self.learn_two_hosts()
        for seconds in (YEAR, YEAR + 600):
            # The second start closes a step in the future, after which old hosts are looked for.
            self.clock.set(seconds)
            self.start_live()
            self.connect()
            self.stop()
        self.clock.set(0)
        self.start_live()
        self.assertEqual(self.status()["detector"]["hosts"], 3)
        self.expect_time_to_run_with_the_clock()
        self.assertAlmostEqual(seconds_ahead(str(self.first_seen())), -DAY, delta=600)

    def test_a_clock_that_is_behind_at_the_start_runs_and_misdates_nothing_for_good(self) -> None:
        self.learn_two_hosts()
        self.start_live()
        self.connect()
        self.stop()
        self.clock.set(-20 * YEAR)
        self.start_live()
        eventually("event time is not frozen", lambda: self.event_time_ahead() < -19 * YEAR, seconds=20)
        self.stop()
        self.clock.set(0)
        self.start_live()
        self.expect_time_to_run_with_the_clock()
        self.assertAlmostEqual(seconds_ahead(str(self.first_seen())), -DAY, delta=900)

    def test_a_state_that_is_frozen_in_the_future_recovers(self) -> None:
        self.learn_two_hosts()
        self.leave_state_in_the_future()
        self.start_live()
        self.expect_time_to_run_with_the_clock()
        self.assertIsNotNone(self.first_seen())

    def test_files_are_read_into_a_state_that_is_frozen_in_the_future(self) -> None:
        self.leave_state_in_the_future()
        for day, hours in (("today", (-1, 0)), ("tomorrow", (1, 2))):
            flows = [(time.time() + hour * HOUR, "10.0.0.1", "198.51.100.1") for hour in hours]
            _, said = self.detect("--state=state", self.write_connections(f"{day}.csv", *flows))
        self.assertNotIn("skipped", said)
