//! Makes a Cisco ASA's events for one connection add up to what the connection carried.
//!
//! Updates count what has passed since the last update. The teardown counts the whole connection again, and comes with
//! a last update, in either order.

use foldhash::HashMap;
use spoor_records::{Count, Flow, Time};

use super::budget::Budget;

const DELETED: u64 = 2;
const UPDATED: u64 = 5;
/// Twice the size of an entry, for the table's empty room.
const ENTRY_BYTES: usize = 128;

#[derive(Default)]
struct Connection {
    start: Time,
    reported: [u64; 4],
    reported_until: Time,
    deleted: bool,
    last_received: Time,
}

#[derive(Default)]
pub struct Connections(HashMap<u64, Connection>);

impl Connections {
    /// Cuts `flow` down to what no earlier event has reported. `None` if that is nothing.
    pub fn join(
        &mut self,
        id: u64,
        event: u64,
        mut flow: Flow,
        received: Time,
        budget: &mut Budget,
        held: &mut usize,
    ) -> Option<Flow> {
        if !matches!(event, DELETED | UPDATED) || (!self.0.contains_key(&id) && !budget.take(held, ENTRY_BYTES)) {
            return Some(flow);
        }
        let connection = self.0.entry(id).or_default();
        // Ids are used again, but not within a second, which is as much as clock correction blurs a start.
        if flow.duration_micros.get().is_some() && connection.start.0.abs_diff(flow.start.0) > 1_000_000 {
            *connection = Connection { start: flow.start, ..Connection::default() };
        }
        connection.last_received = received;
        if connection.deleted {
            return None;
        }
        connection.deleted = event == DELETED;
        let first = connection.reported_until == Time(0);
        let counters = [&mut flow.src_bytes, &mut flow.dst_bytes, &mut flow.src_packets, &mut flow.dst_packets];
        let mut anything_new = first;
        for (counter, reported) in counters.into_iter().zip(&mut connection.reported) {
            let Some(value) = counter.get() else { continue };
            let new = if event == DELETED { value.saturating_sub(*reported) } else { value };
            (*counter, *reported) = (Count::new(new), reported.saturating_add(new));
            anything_new |= new > 0;
        }
        let end = flow.end();
        flow.start = flow.start.max(connection.reported_until).min(end);
        flow.duration_micros = flow.duration_micros.get().map(|_| end.0.abs_diff(flow.start.0)).into();
        connection.reported_until = connection.reported_until.max(end);
        anything_new.then_some(flow)
    }

    /// An idle connection sends no updates, and the firewall keeps it for an hour by default.
    pub fn expire(&mut self, now: Time, everything: bool, budget: &mut Budget, held: &mut usize) {
        let before = self.0.len();
        self.0.retain(|_, connection| {
            !everything && connection.last_received.plus_seconds(if connection.deleted { 10 } else { 2 * 3600 }) > now
        });
        self.0.shrink_to(2 * self.0.len());
        budget.give_back(held, (before - self.0.len()) * ENTRY_BYTES);
    }
}
