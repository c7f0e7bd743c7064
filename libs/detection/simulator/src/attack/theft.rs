//! Gathering data, and sending it out.

use spoor_findings::Behaviour;

use super::Intruder;
use crate::{connection::Connection, seconds::DAY, world::Span};

impl Intruder<'_> {
    /// Large copies to one internal machine.
    pub(super) fn stage(&mut self, victim: u32, store: u32, window: Span) {
        let (size, copies) = (self.world.dice.scale(4e7, 5e8), self.world.dice.count(2, 8));
        for copy in 0..copies {
            let dice = &mut self.world.dice;
            let at = if copy == 0 { window.0 } else { dice.between(window.0, window.1) };
            let size = dice.around(size, 0.4);
            let transfer = Connection::tcp(victim, store, 445, at)
                .bytes(size, size / dice.scale(100.0, 600.0))
                .lasting(dice.scale(60.0, 900.0));
            self.emit(transfer, Behaviour::Staging);
        }
    }

    pub(super) fn bulk_exfiltration(&mut self, victim: u32, from: f64) {
        let dice = &mut self.world.dice;
        let (odd, server) = (dice.odd_port(), dice.public_address());
        let (port, size, mut at) = (dice.pick(&[443, 443, 443, 22, 21, odd]), dice.scale(6e7, 3e9), from);
        for _ in 0..dice.count(1, 8) {
            let dice = &mut self.world.dice;
            let (size, seconds) = (dice.around(size, 0.4), dice.scale(60.0, 2400.0));
            let upload =
                Connection::tcp(victim, server, port, at).bytes(size, size / dice.scale(50.0, 5000.0)).lasting(seconds);
            at += seconds + dice.wait(600.0);
            self.emit(upload, Behaviour::BulkExfiltration);
        }
    }

    /// Small pieces for days, at a random rate, to a new server or to the drive that everybody uses.
    pub(super) fn slow_exfiltration(&mut self, victim: u32, window: Span, through_cloud: bool) {
        let dice = &mut self.world.dice;
        let server = if through_cloud { self.world.cloud_drive } else { dice.public_address() };
        let (period, per_minute) = (dice.scale(30.0, 1500.0), dice.scale(if through_cloud { 2.5e4 } else { 1e4 }, 4e5));
        let (jitter, ramp) = (dice.pick(&[0.1, 0.3, 0.6, 0.95]), dice.sometimes(0.15, 1.0, 3.0) * DAY);
        let spans = self.hours(victim, window);
        self.trickle(Connection::tcp(victim, server, 443, 0.0), &spans, (period, jitter), |at| {
            per_minute * ((at - window.0 + 1.0) / ramp).clamp(0.1, 1.0)
        });
    }

    pub(super) fn trickle(
        &mut self,
        route: Connection,
        spans: &[Span],
        (period, jitter): (f64, f64),
        bytes_per_minute: impl Fn(f64) -> f64,
    ) {
        let dice = &mut self.world.dice;
        let (spread, receipt, seconds) = (dice.scale(0.05, 0.7), dice.scale(500.0, 1.5e4), dice.scale(1.0, 40.0));
        for at in self.world.ticks(spans, period, jitter) {
            let dice = &mut self.world.dice;
            let piece = route
                .at(at)
                .bytes(dice.around(bytes_per_minute(at) * period / 60.0, spread), dice.around(receipt, spread));
            self.emit(piece.lasting(seconds), Behaviour::SlowExfiltration);
        }
    }
}
