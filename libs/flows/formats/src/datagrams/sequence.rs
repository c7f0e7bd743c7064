//! Finds lost datagrams from their sequence numbers.

use super::health::ExporterHealth;

/// Exporting processes that can share one address and domain, told apart by their source port.
pub const MAX_PORTS: usize = 8;
/// A larger jump is a restart, not a loss.
const MAX_GAP: i32 = 1 << 24;

#[derive(Default)]
pub struct Sequences {
    expected: Vec<(u16, Option<u32>)>,
}

impl Sequences {
    /// `advance` is what the protocol counts in this datagram: flows in v5, data records in IPFIX, and otherwise the
    /// datagram itself. It is unknown when a set could not be decoded.
    pub fn observe(&mut self, port: u16, sequence: u32, advance: Option<u32>, health: &mut ExporterHealth) {
        let next = advance.map(|advance| sequence.wrapping_add(advance));
        let Some((_, expected)) = self.expected.iter_mut().find(|(known, _)| *known == port) else {
            if self.expected.len() == MAX_PORTS {
                self.expected.remove(0);
            }
            self.expected.push((port, next));
            return;
        };
        let gap = expected.map_or(0, |expected| sequence.wrapping_sub(expected) as i32);
        let overtaken = advance.filter(|advance| (-10 * *advance as i32..0).contains(&gap));
        match overtaken {
            // It was counted as missed when a later one came first.
            Some(advance) if health.sequence_missed >= u64::from(advance) => {
                health.sequence_missed -= u64::from(advance)
            }
            _ => {
                if (1..MAX_GAP).contains(&gap) {
                    health.sequence_gaps += 1;
                    health.sequence_missed += gap as u64;
                }
                *expected = next;
            }
        }
    }
}
