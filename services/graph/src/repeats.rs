//! Recognises a batch that the stream has stored twice.
//!
//! JetStream remembers ids for minutes. A batch whose acknowledgement was lost comes again when the outage ends, however
//! long that takes, but few other batches are stored meanwhile.

use std::collections::VecDeque;

use foldhash::HashSet;
use sha2::{Digest, Sha256};

const REMEMBERED: usize = 16_384;

pub(super) struct Repeats {
    order: VecDeque<u64>,
    known: HashSet<u64>,
}

impl Repeats {
    pub fn new(order: VecDeque<u64>) -> Self {
        Self { known: order.iter().copied().collect(), order }
    }

    pub fn remembered(&self) -> VecDeque<u64> {
        self.order.clone()
    }

    /// Remembers the id, and says whether it was known already.
    pub fn is_repeat(&mut self, id: &str) -> bool {
        let digest = u64::from_le_bytes(Sha256::digest(id).first_chunk().copied().unwrap_or_default());
        if !self.known.insert(digest) {
            return true;
        }
        self.order.push_back(digest);
        for oldest in self.order.drain(..self.order.len().saturating_sub(REMEMBERED)) {
            self.known.remove(&oldest);
        }
        false
    }
}
