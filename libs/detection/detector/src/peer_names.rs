//! The domain names that external addresses go by. They label evidence, and are never features.

use std::{mem, net::IpAddr};

use foldhash::HashMap;

use crate::checkpoint::{CheckpointError, Chunk, SectionWriter, Stored};

/// A content network's address has thousands of names. The latest are the likeliest to explain a finding.
const NAMES_EACH: usize = 4;
const GENERATION: usize = 100_000;

/// Two generations, so that the addresses not named for longest are forgotten first.
#[derive(Default)]
pub(crate) struct PeerNames {
    current: HashMap<IpAddr, Vec<String>>,
    previous: HashMap<IpAddr, Vec<String>>,
}

impl PeerNames {
    pub fn learn(&mut self, address: IpAddr, name: &str) {
        if self.current.len() >= GENERATION {
            self.previous = mem::take(&mut self.current);
        }
        let names = self.current.entry(address).or_insert_with(|| self.previous.remove(&address).unwrap_or_default());
        if names.first().is_none_or(|latest| latest != name) {
            names.retain(|known| known != name);
            names.truncate(NAMES_EACH - 1);
            names.insert(0, name.to_owned());
        }
    }

    /// The latest first.
    pub fn of(&self, address: IpAddr) -> &[String] {
        self.current.get(&address).or_else(|| self.previous.get(&address)).map_or(&[], Vec::as_slice)
    }
}

impl Stored for PeerNames {
    fn write(&self, section: &mut SectionWriter) -> Result<(), CheckpointError> {
        section.document("current", &self.current)?;
        section.document("previous", &self.previous)
    }

    fn read(&mut self, chunk: Chunk) -> Result<(), CheckpointError> {
        match chunk.part() {
            "current" => self.current = chunk.document()?,
            "previous" => self.previous = chunk.document()?,
            _ => {}
        }
        Ok(())
    }
}
