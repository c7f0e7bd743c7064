//! The live edges, by id and by key.

use std::{
    hash::BuildHasher,
    ops::{Deref, Index, IndexMut},
};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{
    edge::{Edge, EdgeKey},
    slab::Slab,
};
use crate::ids::EdgeId;

/// The index holds ids alone, in a quarter of the space of a map from keys, and a checkpoint leaves it out.
#[derive(Default)]
pub(crate) struct Edges {
    slab: Slab<Edge>,
    ids: HashTable<EdgeId>,
    hasher: RandomState,
}

impl Edges {
    #[inline]
    pub fn id(&self, key: &EdgeKey) -> Option<EdgeId> {
        self.ids.find(self.hasher.hash_one(key), |&id| self.slab[id].key == *key).copied()
    }

    /// Nearly always [`Self::id`], found without reading any edge.
    #[inline]
    pub fn likely_id(&self, key: &EdgeKey) -> Option<EdgeId> {
        self.ids.find(self.hasher.hash_one(key), |_| true).copied()
    }

    /// No live edge may have its key.
    pub fn insert(&mut self, edge: Edge) -> EdgeId {
        if self.ids.len() == self.ids.capacity() {
            self.index_afresh();
        }
        let (hash, id) = (self.hasher.hash_one(edge.key), self.slab.insert(edge));
        *self.ids.insert_unique(hash, id, |&id| self.hasher.hash_one(self.slab[id].key)).get()
    }

    pub fn remove(&mut self, id: EdgeId) -> Edge {
        let edge = self.slab.remove(id);
        if let Ok(entry) = self.ids.find_entry(self.hasher.hash_one(edge.key), |&other| other == id) {
            entry.remove();
        }
        edge
    }

    /// The edges cannot be found by key until [`Self::finish_restoring`].
    pub fn restore(&mut self, id: EdgeId, edge: Edge) {
        self.slab.restore(id, edge);
    }

    pub fn finish_restoring(&mut self, free_ids: Vec<EdgeId>) {
        self.slab.restore_free_ids(free_ids);
        self.index_afresh();
    }

    /// Reads the edges in order. The table's own growth would visit them at random, and wait for memory at each.
    fn index_afresh(&mut self) {
        self.ids = HashTable::with_capacity(self.slab.len() + self.slab.len() / 4 + 1);
        for (id, edge) in self.slab.with_ids() {
            self.ids.insert_unique(self.hasher.hash_one(edge.key), id, |&id| self.hasher.hash_one(self.slab[id].key));
        }
    }
}

impl Deref for Edges {
    type Target = Slab<Edge>;

    fn deref(&self) -> &Slab<Edge> {
        &self.slab
    }
}

impl Index<EdgeId> for Edges {
    type Output = Edge;

    #[inline]
    fn index(&self, id: EdgeId) -> &Edge {
        &self.slab[id]
    }
}

/// An edge's key must stay as it is.
impl IndexMut<EdgeId> for Edges {
    #[inline]
    fn index_mut(&mut self, id: EdgeId) -> &mut Edge {
        &mut self.slab[id]
    }
}
