//! Tables that users bring: hashes to fetch, and the group of each training sample.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use foldhash::{HashMap, HashSet};
use spoor_files::{Row, Table, heading_key, line_of};

use crate::{Catalogue, Report, input, parse_hash};

const HASH: [&str; 7] = ["sha256", "sha256hash", "hash", "filehash", "sha1", "md5", "md5hash"];
const GROUP: [&str; 7] = ["group", "aptgroup", "threatgroup", "actor", "threatactor", "apt", "label"];
/// What people write in the group column that is no group.
const NO_GROUP: [&str; 7] = ["", "unknown", "unattributed", "none", "null", "na", "nan"];
const BENIGN: [&str; 4] = ["benign", "clean", "goodware", "harmless"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    pub group: String,
    /// These two only divide samples for an evaluation.
    pub fold: Option<String>,
    pub report_cluster: Option<String>,
}

/// By hash of any kind.
pub struct Labels {
    by_hash: HashMap<String, Vec<Label>>,
    /// Rows that were left out, and why.
    pub problems: Vec<String>,
}

fn read_text(path: &Path) -> Result<String, String> {
    let bytes = input::open(path).and_then(input::text).and_then(input::whole).map_err(|error| error.to_string())?;
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as \"CSV UTF-8\"".into())
}

/// The columns with one of `names`, in the order of the names.
fn columns(header: &Row, names: &[&str]) -> Vec<usize> {
    names.iter().filter_map(|name| header.iter().position(|heading| heading_key(heading) == *name)).collect()
}

fn hash_in(row: &Row, columns: &[usize]) -> Result<String, String> {
    let cells = || columns.iter().filter_map(|&column| row.get(column));
    cells().find_map(parse_hash).ok_or_else(|| not_a_hash(line_of(row), cells().next().unwrap_or_default()))
}

fn not_a_hash(line: u64, text: &str) -> String {
    format!("line {line}: \"{text:.80}\" is no MD5, SHA-1 or SHA-256")
}

fn hashes_on(line: &str, number: u64) -> Vec<Result<String, String>> {
    let hashes: Vec<_> =
        line.split([' ', '\t', ',', ';', '"', '\'', '[', ']']).filter_map(parse_hash).map(Ok).collect();
    if hashes.is_empty() { vec![Err(not_a_hash(number, line))] } else { hashes }
}

/// Reads a table with a hash column, or else the hashes on each line. Gives each hash once, and each bad line.
pub fn read_hashes(path: &Path) -> Result<Vec<Result<String, String>>, String> {
    let text = read_text(path)?;
    let mut hashes: Vec<_> = match Table::find(&text, usize::MAX, |row| !columns(row, &HASH).is_empty()) {
        Some(Table { header, rows }) => rows.iter().map(|row| hash_in(row, &columns(&header, &HASH))).collect(),
        None => (text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#')))
            .flat_map(|(line, number)| hashes_on(line, number))
            .collect(),
    };
    let mut seen = HashSet::default();
    hashes.retain(|hash| seen.insert(hash.clone()));
    if hashes.iter().any(Result::is_ok) {
        Ok(hashes)
    } else {
        Err("it has no hashes: give one on each line, or a table with a column named sha256, hash, sha1 or md5".into())
    }
}

impl Label {
    pub fn is_benign(&self) -> bool {
        BENIGN.contains(&heading_key(&self.group).as_str())
    }
}

impl Labels {
    pub fn read(path: &Path) -> Result<Self, String> {
        let is_header = |row: &Row| !columns(row, &HASH).is_empty() && !columns(row, &GROUP).is_empty();
        let Table { header, rows } = Table::find(&read_text(path)?, usize::MAX, is_header)
            .ok_or("it needs a header with the columns sha256 (or hash, sha1, md5) and group")?;
        let [hashes, group, fold, cluster] =
            [&HASH[..], &GROUP, &["fold"], &["reportcluster"]].map(|names| columns(&header, names));
        let (mut by_hash, mut problems) = (HashMap::<String, Vec<Label>>::default(), Vec::new());
        // "APT 28" and "apt28" are one group, under the spelling that comes first.
        let mut spellings = BTreeMap::new();
        for row in &rows {
            let cell =
                |columns: &[usize]| row.get(*columns.first()?).filter(|cell| !cell.is_empty()).map(str::to_owned);
            let line = line_of(row);
            match (hash_in(row, &hashes), cell(&group).filter(|name| !NO_GROUP.contains(&heading_key(name).as_str()))) {
                (Err(problem), _) => problems.push(problem),
                (_, None) => problems.push(format!("line {line} has no group")),
                (Ok(hash), Some(name)) => {
                    let group = spellings
                        .entry(heading_key(&name))
                        .or_insert(format!("{:.100}", name.replace(char::is_whitespace, " ")))
                        .clone();
                    let label = Label { group, fold: cell(&fold), report_cluster: cell(&cluster) };
                    by_hash.entry(hash).or_default().push(label);
                }
            }
        }
        Ok(Self { by_hash, problems })
    }

    /// Gives names that the catalogue knows as one group the first of them. Returns each name that went, with its new one.
    pub fn merge_aliases(&mut self, catalogue: &Catalogue) -> BTreeMap<String, String> {
        let names: BTreeSet<&String> = self.by_hash.values().flatten().map(|label| &label.group).collect();
        let (mut first_names, mut merged) = (HashMap::default(), BTreeMap::new());
        for (name, actor) in names.into_iter().filter_map(|name| Some((name, catalogue.actor(name)?))) {
            let first = *first_names.entry(&actor.name).or_insert(name);
            merged.extend((first != name).then(|| (name.clone(), first.clone())));
        }
        for label in self.by_hash.values_mut().flatten() {
            label.group = merged.get(&label.group).unwrap_or(&label.group).clone();
        }
        merged
    }

    /// By any of its hashes. It is an error if the rows disagree.
    pub fn of(&self, report: &Report) -> Result<Option<&Label>, String> {
        let mut labels = report.hashes().filter_map(|hash| self.by_hash.get(hash)).flatten();
        let Some(first) = labels.next() else { return Ok(None) };
        match labels.find(|other| other.group != first.group) {
            Some(other) => Err(format!("{} is under both {} and {}", report.sha256, first.group, other.group)),
            None => Ok(Some(first)),
        }
    }

    /// How many of the hashes are of none of these reports.
    pub fn count_without(&self, reports: &[Report]) -> usize {
        let found: HashSet<&String> = reports.iter().flat_map(Report::hashes).collect();
        self.by_hash.keys().filter(|hash| !found.contains(hash)).count()
    }
}
