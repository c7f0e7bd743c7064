//! Decides which new internal addresses get a node, so that a flood of spoofed ones costs little and leaves no trace.
//!
//! A *stranger* is a node that has been seen in one step only. While there are few, every address is taken. Too many
//! start a *siege*, in which an address must turn up several times in quick succession, as a real machine does.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};
use spoor_records::Host;

use crate::checkpoint::raw;

/// The largest tenant's hosts can all appear in its first step.
const MAX_STRANGERS: u32 = 1 << 16;
/// Conversations that tell a machine from a spoofed address.
pub(super) const PERSISTENT: u8 = 4;
const ADMITTED_IN_SIEGE_STEP: u32 = 4096;
/// A step with fewer refusals than this ends the siege.
const FLOOD: u32 = MAX_STRANGERS / 4;
const KNOCK_SLOTS: usize = 1 << 18;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Admission {
    pub strangers: u32,
    siege: Option<Siege>,
}

#[derive(Serialize, Deserialize)]
struct Siege {
    /// An address's fingerprint, with the count of its conversations in the low byte.
    #[serde(with = "raw")]
    knocks: Vec<u32>,
    admitted: u32,
    refused: u32,
}

impl Admission {
    /// If the address may have a node, the conversations that it has had without one.
    pub fn admit(&mut self, host: &Host) -> Option<u8> {
        if !self.is_crowded() {
            return Some(0);
        }
        let siege = self.siege.get_or_insert_with(|| Siege { knocks: vec![0; KNOCK_SLOTS], admitted: 0, refused: 0 });
        // A fixed seed, so that a replay admits the same addresses.
        let hash = FixedState::default().hash_one(host);
        let (slot, fingerprint) = (&mut siege.knocks[hash as usize % KNOCK_SLOTS], (hash >> 32) as u32 & !0xff);
        let (is_own, knocks) = (*slot & !0xff == fingerprint, *slot as u8);
        match (is_own, knocks) {
            (true, _) if knocks < PERSISTENT - 1 => *slot += 1,
            (true, _) if siege.admitted < ADMITTED_IN_SIEGE_STEP => {
                (*slot, siege.admitted) = (0, siege.admitted + 1);
                return Some(knocks);
            }
            (true, _) => {}
            (false, 0 | 1) => *slot = fingerprint | 1,
            (false, _) => *slot -= 1,
        }
        siege.refused = siege.refused.saturating_add(1);
        None
    }

    pub fn is_crowded(&self) -> bool {
        self.siege.is_some() || self.strangers >= MAX_STRANGERS
    }

    pub fn close_step(&mut self) {
        self.siege = self.siege.take().filter(|siege| siege.refused >= FLOOD);
        if let Some(siege) = &mut self.siege {
            (siege.admitted, siege.refused) = (0, 0);
        }
    }
}
