//! A bounded map from keys to connections, for millions of insertions a second into more memory than the cache holds.
//!
//! Most connections are new. A general hash table finds that out in one cache line and then writes to another, which no
//! look ahead can fetch. Here a search and its insertion share one word of the index, and entries are appended.

use std::{hash::BuildHasher, hint::black_box};

use foldhash::fast::RandomState;

use super::connection::{Connection, Key};

/// About a minute of the largest tenant's connections.
pub(super) const CAPACITY: usize = 240_000;
/// The part of a slot that numbers an entry, from one. The rest holds bits of the key's hash.
const NUMBER: u32 = CAPACITY.next_power_of_two() as u32 - 1;

pub(super) struct Generation {
    entries: Vec<(Key, Connection)>,
    /// Probed in order. Their number is a power of two, and over half of them are zero.
    slots: Vec<u32>,
    hasher: RandomState,
}

impl Default for Generation {
    fn default() -> Self {
        let mut generation = Self { entries: Vec::new(), slots: Vec::new(), hasher: RandomState::default() };
        generation.index_afresh();
        generation
    }
}

impl Generation {
    /// In order of arrival.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &Connection)> {
        self.entries.iter().map(|(key, connection)| (*key, connection))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The first slot to look in, and the bits of the hash that the key's own has.
    #[inline]
    fn home(&self, key: &Key) -> (usize, u32) {
        let hash = self.hasher.hash_one(key);
        (hash as usize & (self.slots.len() - 1), (hash >> 32) as u32 & !NUMBER)
    }

    /// The place of the key's entry, or else a free slot and the bits that belong in it.
    #[inline]
    fn find(&self, key: &Key) -> Result<usize, (usize, u32)> {
        let (mut slot, bits) = self.home(key);
        while let word @ 1.. = self.slots[slot] {
            let place = (word & NUMBER) as usize - 1;
            if word & !NUMBER == bits && self.entries[place].0 == *key {
                return Ok(place);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        Err((slot, bits))
    }

    fn index_afresh(&mut self) {
        self.slots.clear();
        self.slots.resize((2 * self.len() + 2).next_power_of_two(), 0);
        for place in 0..self.len() {
            if let Err((slot, bits)) = self.find(&self.entries[place].0) {
                self.slots[slot] = bits | (place as u32 + 1);
            }
        }
    }

    /// Brings the key's slot into the processor's cache.
    #[inline]
    pub fn prefetch(&self, key: &Key) {
        black_box(self.slots[self.home(key).0]);
    }

    /// Leaves a blank connection in its place.
    #[inline]
    pub fn take(&mut self, key: &Key) -> Option<Connection> {
        self.find(key).ok().map(|place| std::mem::take(&mut self.entries[place].1))
    }

    /// There must be fewer than [`CAPACITY`].
    #[inline]
    pub fn entry(&mut self, key: Key, new: impl FnOnce() -> Connection) -> &mut Connection {
        if 2 * self.len() + 2 > self.slots.len() {
            self.index_afresh();
        }
        let place = self.find(&key).unwrap_or_else(|(slot, bits)| {
            self.entries.push((key, new()));
            self.slots[slot] = bits | self.entries.len() as u32;
            self.entries.len() - 1
        });
        &mut self.entries[place].1
    }

    pub fn retain(&mut self, keep: impl Fn(&Connection) -> bool) {
        self.entries.retain(|(_, connection)| keep(connection));
        self.index_afresh();
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Key, Connection)> {
        self.slots.fill(0);
        self.entries.drain(..)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_finds_its_own_connection_up_to_the_capacity() {
        let key = |number: i64| Key { addresses: number as u64, ports: 7 };
        let (mut generation, numbers) = (Generation::default(), 1..=CAPACITY as i64);
        for _ in 0..2 {
            numbers.clone().for_each(|number| generation.entry(key(number), Connection::default).opened += number);
        }
        assert_eq!(generation.len(), CAPACITY);
        generation.retain(|connection| connection.opened % 3 != 0);
        for number in numbers {
            let found = generation.take(&key(number)).map(|connection| connection.opened);
            assert_eq!(found, Some(2 * number).filter(|_| number % 3 != 0));
        }
        assert_eq!(generation.drain().count(), CAPACITY / 3 * 2);
        assert!(generation.take(&key(1)).is_none());
    }
}
