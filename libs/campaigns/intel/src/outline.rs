//! Tells a document that has lost its content on the way from one whose publisher has withdrawn it.
//!
//! A withdrawn indicator takes its findings with it, so whatever looks like an accident counts as one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spoor_records::Time;

use crate::LoadError;

/// A document of at least this many entries that loses over half of them has to be read the same twice.
const LEAST_ENTRIES_TO_DOUBT: usize = 10;
/// A document that has had no entries for so long, and in so many loads, is meant to have none. The count of loads keeps
/// a jump of the clock from settling it.
const EMPTY_SETTLES_SECONDS: i64 = 3 * 86_400;
const EMPTY_SETTLES_LOADS: u32 = 3;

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
    /// It has the line `# empty`, which needs no second look.
    pub says_empty: bool,
    /// Of a list's text.
    pub digest: [u8; 32],
    /// Since when it has had no entries, and in how many loads.
    pub empty_since: Option<(Time, u32)>,
    /// The server said how long it is, and sent all of that.
    pub is_known_whole: bool,
}

impl Outline {
    /// Of a feed whose copy Spoor 0.1.0 saved. All that is known is that it listed something.
    pub fn of_earlier_feed() -> Self {
        let document = DocumentOutline { entries: 1, ends_in_mid_line: true, ..DocumentOutline::default() };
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
    /// Of the last load that got as far as a document, good or not.
    pub last_seen: Outline,
}

impl History {
    /// Adds what only the earlier loads can tell about a document with no entries.
    pub(crate) fn follow(&self, name: &str, mut new: DocumentOutline, now: Time) -> DocumentOutline {
        if new.entries == 0 {
            let (since, loads) = self.last_seen.0.get(name).and_then(|seen| seen.empty_since).unwrap_or((now, 0));
            let (since, loads) = (since.min(now), loads.saturating_add(1));
            new.empty_since = Some((since, loads));
            new.may_be_empty |= loads >= EMPTY_SETTLES_LOADS && since.plus_seconds(EMPTY_SETTLES_SECONDS) <= now;
        }
        new
    }

    pub(crate) fn check(&self, name: &str, new: DocumentOutline) -> Result<(), LoadError> {
        let Some(old) = self.last_good.0.get(name).filter(|old| new.entries <= old.entries && old.entries > 0) else {
            return Ok(());
        };
        if new.entries == 0 && new.says_empty {
            return Ok(());
        }
        if new.entries == 0 && !new.may_be_empty {
            return Err(LoadError::Emptied);
        }
        let seen = self.last_seen.0.get(name);
        let is_whole = new.is_known_whole || seen.is_some_and(|seen| seen.digest == new.digest);
        if new.entries > 0 && new.ends_in_mid_line && !old.ends_in_mid_line && !is_whole {
            return Err(LoadError::CutShort);
        }
        let has_halved = old.entries >= LEAST_ENTRIES_TO_DOUBT && 2 * new.entries < old.entries;
        let is_confirmed = seen.is_some_and(|seen| seen.entries.abs_diff(new.entries) <= new.entries / 10);
        if has_halved && !is_confirmed {
            return Err(LoadError::Shrunk { from: old.entries, to: new.entries });
        }
        Ok(())
    }
}
