//! Finds a file's report by any of its hashes.

use foldhash::HashMap;

use crate::Report;

#[derive(Default)]
pub struct Shelf {
    /// Packed, which takes a third of the memory.
    reports: Vec<Box<[u8]>>,
    places: HashMap<String, usize>,
}

impl Shelf {
    /// Of two reports on one file, the newer is the one found.
    pub fn add(&mut self, report: &Report) {
        if self.get(&report.sha256).is_some_and(|earlier| !report.supersedes(&earlier)) {
            return;
        }
        let Ok(packed) = postcard::to_stdvec(report) else { return };
        self.places.extend(report.hashes().map(|hash| (hash.clone(), self.reports.len())));
        self.reports.push(packed.into());
    }

    pub fn get(&self, hash: &str) -> Option<Report> {
        postcard::from_bytes(&self.reports[*self.places.get(hash)?]).ok()
    }

    pub fn holds(&self, hash: &str) -> bool {
        self.places.contains_key(hash)
    }

    pub fn count(&self) -> usize {
        self.reports.len()
    }
}

impl<'a> Extend<&'a Report> for Shelf {
    fn extend<T: IntoIterator<Item = &'a Report>>(&mut self, reports: T) {
        reports.into_iter().for_each(|report| self.add(report));
    }
}
