//! Items with small, reusable ids. Ids follow the order of arrival, so nothing that iterates depends on an address.

use std::ops::{Index, IndexMut};

const PAGE: usize = 2048;

/// It grows by pages, since moving millions of items would stall the stream and need their room twice.
pub(crate) struct Slab<T> {
    pages: Vec<Vec<Option<T>>>,
    slots: u32,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), slots: 0, free: Vec::new() }
    }
}

impl<T> Slab<T> {
    pub fn insert(&mut self, item: T) -> u32 {
        if let Some(id) = self.free.pop() {
            *self.slot(id) = Some(item);
            return id;
        }
        self.push(Some(item))
    }

    fn push(&mut self, slot: Option<T>) -> u32 {
        let page = match self.pages.last_mut().filter(|page| page.len() < PAGE) {
            Some(page) => page,
            None => self.pages.push_mut(Vec::with_capacity(PAGE)),
        };
        page.push(slot);
        self.slots += 1;
        self.slots - 1
    }

    /// Puts back a stored item. They must come in order of id.
    pub fn restore(&mut self, id: u32, item: T) {
        self.grow_to(id);
        self.push(Some(item));
    }

    /// The ids that are waiting to be used again, the next one last.
    pub fn free_ids(&self) -> &[u32] {
        &self.free
    }

    /// Follows the last [`Self::restore`].
    pub fn restore_free_ids(&mut self, free: Vec<u32>) {
        self.grow_to(free.iter().max().map_or(0, |last| last + 1));
        self.free = free;
    }

    fn grow_to(&mut self, slots: u32) {
        while self.slots < slots {
            self.push(None);
        }
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.pages.get(id as usize / PAGE)?.get(id as usize % PAGE)?.as_ref()
    }

    #[inline]
    fn slot(&mut self, id: u32) -> &mut Option<T> {
        &mut self.pages[id as usize / PAGE][id as usize % PAGE]
    }

    pub fn len(&self) -> usize {
        self.slots as usize - self.free.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.pages.iter().flatten().flatten()
    }

    pub fn with_ids(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(self.pages.iter().flatten()).filter_map(|(id, slot)| Some((id, slot.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.pages.iter_mut().flatten().flatten()
    }

    pub fn ids_where(&self, wanted: impl Fn(&T) -> bool) -> Vec<u32> {
        self.with_ids().filter(|(_, item)| wanted(item)).map(|(id, _)| id).collect()
    }

    pub fn remove(&mut self, id: u32) -> T {
        self.free.push(id);
        self.slot(id).take().unwrap_or_else(|| outlived())
    }
}

#[cold]
fn outlived() -> ! {
    unreachable!("an id outlived its item")
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        self.get(id).unwrap_or_else(|| outlived())
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        self.slot(id).as_mut().unwrap_or_else(|| outlived())
    }
}
