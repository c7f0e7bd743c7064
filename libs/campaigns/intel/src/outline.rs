//! Tells a document that has lost its content on the way from one whose publisher has withdrawn it.
//!
//! A withdrawn indicator takes its findings with it, so whatever looks like an accident counts as one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::LoadError;

/// A document of at least this many entries that loses over half of them has to be read the same twice.
const LEAST_ENTRIES_TO_DOUBT: usize = 10;

/// What is remembered of a source's documents, to judge their next versions by. A feed is one document with no name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline(pub(crate) BTreeMap<String, DocumentOutline>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DocumentOutline {
    /// Listed values, STIX indicators or MISP events, whether or not they are in force.
    pub entries: usize,
    /// It is a list whose last line has no line break.
    pub ends_in_mid_line: bool,
    /// Having no entries is then no accident.
    pub may_be_empty: bool,
}

impl Outline {
    /// Of a feed whose copy Spoor 0.1.0 saved. All that is known is that it listed something.
    pub fn of_earlier_feed() -> Self {
        let document = DocumentOutline { entries: 1, ends_in_mid_line: true, may_be_empty: false };
        Self(BTreeMap::from([(String::new(), document)]))
    }

    pub(crate) fn lists_anything(&self) -> bool {
        self.0.values().any(|document| document.entries > 0)
    }
}

/// What a load is judged by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub last_good: Outline,
    /// Of the last load, good or not.
    pub last_seen: Outline,
}

impl History {
    pub(crate) fn check(&self, name: &str, new: DocumentOutline) -> Result<(), LoadError> {
        let Some(old) = self.last_good.0.get(name).filter(|old| new.entries <= old.entries && old.entries > 0) else {
            return Ok(());
        };
        if new.entries == 0 && !new.may_be_empty {
            return Err(LoadError::Emptied);
        }
        if new.entries > 0 && new.ends_in_mid_line && !old.ends_in_mid_line {
            return Err(LoadError::CutShort);
        }
        let has_halved = old.entries >= LEAST_ENTRIES_TO_DOUBT && 2 * new.entries < old.entries;
        let is_confirmed =
            self.last_seen.0.get(name).is_some_and(|seen| seen.entries.abs_diff(new.entries) <= new.entries / 10);
        if has_halved && !is_confirmed {
            return Err(LoadError::Shrunk { from: old.entries, to: new.entries });
        }
        Ok(())
    }
}
