//! The nodes that a sample links to, by relation.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use serde::Serialize;

use crate::{Report, report::Part};

const DAY: i64 = 86_400;

/// A kind of path from a sample to a group. The network attends within each, and then across them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Relation {
    Family,
    Format,
    Behaviour,
    Exploit,
    Import,
    Call,
    Language,
    EntryPoint,
    Toolchain,
    Layout,
    Content,
    Period,
    /// To a known sample with a close TLSH.
    NearDuplicate,
    /// To a platform that the group targets.
    Platform,
    /// To a family that ATT&CK says the group uses, or that bears the group's name.
    Catalogue,
}

impl Relation {
    /// The first relations lead through a node that the sample shares with a known one.
    pub const SHARED: usize = Self::NearDuplicate as usize;
    pub const COUNT: usize = Self::Catalogue as usize + 1;
}

/// A kind of node. Each kind's links are scaled to a fixed length, so that a hundred imports do not drown one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Name,
    /// Four letters of a name, since engines spell one family in many ways.
    NameFragment,
    FileType,
    Size,
    Overlay,
    Tag,
    Category,
    DetectionRatio,
    Cve,
    Library,
    Import,
    Export,
    Call,
    Language,
    EntryPoint,
    Compiler,
    CompilerCount,
    CompileTime,
    WorkingHours,
    Section,
    SectionShape,
    Resource,
    ResourceHash,
    CodeHash,
    Structure,
    Chunk,
    Period,
    /// A group favours a kind of file, or a trick, for a while.
    TypeInPeriod,
    TagInPeriod,
}

impl Kind {
    /// Its relation, and its share of a sample's squared length.
    pub fn role(self) -> (Relation, f32) {
        match self {
            Self::Name => (Relation::Family, 5.0),
            Self::NameFragment => (Relation::Family, 6.0),
            Self::FileType => (Relation::Format, 2.0),
            Self::Size => (Relation::Format, 1.0),
            Self::Overlay => (Relation::Format, 0.5),
            Self::Tag => (Relation::Behaviour, 2.5),
            Self::Category => (Relation::Behaviour, 0.8),
            Self::DetectionRatio => (Relation::Behaviour, 0.3),
            Self::Cve => (Relation::Exploit, 0.7),
            Self::Library => (Relation::Import, 0.5),
            Self::Import => (Relation::Import, 3.0),
            Self::Export => (Relation::Import, 0.7),
            Self::Call => (Relation::Call, 1.5),
            Self::Language => (Relation::Language, 0.7),
            Self::EntryPoint => (Relation::EntryPoint, 0.2),
            Self::Compiler => (Relation::Toolchain, 1.0),
            Self::CompileTime => (Relation::Toolchain, 0.7),
            Self::CompilerCount | Self::WorkingHours => (Relation::Toolchain, 0.3),
            Self::Section => (Relation::Layout, 0.3),
            Self::Resource | Self::CodeHash => (Relation::Layout, 0.5),
            Self::SectionShape | Self::ResourceHash | Self::Structure => (Relation::Layout, 1.0),
            Self::Chunk => (Relation::Content, 2.0),
            Self::Period => (Relation::Period, 1.5),
            Self::TypeInPeriod | Self::TagInPeriod => (Relation::Period, 2.0),
        }
    }
}

/// A node's kind, and a hash of what it stands for. Hashes are never stored, so they may differ between builds.
pub(crate) type Node = (Kind, u64);

struct Nodes(Vec<Node>);

/// Each node once, by kind.
pub(crate) fn nodes_of(report: &Report) -> Vec<Node> {
    let mut nodes = Nodes(Vec::with_capacity(512));
    nodes.add_verdicts(report);
    nodes.add_format(report);
    nodes.add_code(report);
    nodes.add_layout(report);
    nodes.add_fuzzy_hashes(report);
    nodes.add_periods(report);
    nodes.0.sort_unstable();
    nodes.0.dedup();
    nodes.0
}

/// A bin on a logarithmic scale, with `steps` of them to each doubling.
fn bin(value: u64, steps: f32) -> (u32, u32) {
    (steps.to_bits(), ((value as f32 + 1.0).log2() * steps) as u32)
}

/// The periods of each length that hold a moment. They overlap by half, so close moments always share one.
fn periods(moment: i64, lengths_in_days: &[i64]) -> impl Iterator<Item = (i64, i64, i64)> {
    let both = move |&days: &i64| [0, 1].map(|half| (days, half, (moment + half * days * DAY / 2) / (days * DAY)));
    lengths_in_days.iter().flat_map(both)
}

impl Nodes {
    fn add<T: Hash>(&mut self, kind: Kind, values: impl IntoIterator<Item = T>) {
        self.0.extend(values.into_iter().map(|value| (kind, FixedState::default().hash_one((kind, value)))));
    }

    fn add_verdicts(&mut self, report: &Report) {
        self.add(Kind::Name, &report.families);
        self.add(Kind::Name, report.families.first().map(|name| ("first", name)));
        for name in &report.families {
            self.add(Kind::NameFragment, format!("^{name}$").as_bytes().windows(4));
        }
        self.add(Kind::Tag, &report.tags);
        self.add(Kind::Category, &report.categories);
        self.add(Kind::Cve, &report.cves);
        if let Some(detections) = report.detections {
            self.add(
                Kind::DetectionRatio,
                [3_u8, 6, 12].map(|bins| (bins, (detections.ratio() * f32::from(bins)) as u8)),
            );
        }
    }

    fn add_format(&mut self, report: &Report) {
        self.add(Kind::FileType, &report.file_type);
        if let Some(magic) = &report.magic {
            self.add(Kind::FileType, [("whole", magic.split(',').next())]);
            let words = magic.split(|character: char| !character.is_alphanumeric() && !"+.-_".contains(character));
            self.add(Kind::FileType, words.filter(|word| !word.is_empty()).take(12).map(|word| ("word", word)));
        }
        if let Some(size) = report.size {
            let bins = [0.5, 1.0, 2.0, 4.0, 16.0, 64.0].map(|steps| bin(size, steps));
            self.add(Kind::Size, bins);
            self.add(Kind::Size, report.file_type.iter().flat_map(|kind| bins.map(|bin| (kind, bin))));
        }
        if let Some(Part { kind, size, entropy, .. }) = &report.overlay {
            self.add(Kind::Overlay, [None, kind.as_ref()]);
            self.add(Kind::Overlay, entropy.map(|entropy| ("entropy", (entropy * 2.0) as u8)));
            self.add(Kind::Overlay, size.iter().flat_map(|&size| [bin(size, 1.0), (0, size as u32)]));
        }
    }

    fn add_code(&mut self, report: &Report) {
        for library in &report.libraries {
            self.add(Kind::Library, [&library.name]);
            self.add(Kind::Import, &library.functions);
        }
        self.add(Kind::Export, &report.exports);
        self.add(Kind::Call, &report.calls);
        self.add(Kind::Language, &report.languages);
        if let Some(entry) = report.entry_point {
            self.add(Kind::EntryPoint, [bin(entry, 1.0), bin(entry, 4.0), bin(entry, 32.0), (0, entry as u32)]);
        }
        self.add(Kind::Compiler, report.compilers.iter().map(|tool| tool.split(" count=").next()));
        self.add(Kind::CompilerCount, &report.compilers);
        if let Some(compiled) = report.compiled {
            self.add(Kind::CompileTime, [730, 365, 120, 30, 7, 1].map(|days| (days, compiled / (days * DAY))));
            self.add(Kind::WorkingHours, [0, 2].map(|shift| (shift, (compiled / 3600 + shift) % 24 / 4)));
            let age = report.first_seen.map(|seen| (seen - compiled) / DAY);
            self.add(Kind::WorkingHours, age.map(|days| (days < 0, bin(days.unsigned_abs(), 0.5))));
        }
    }

    fn add_layout(&mut self, report: &Report) {
        let level = |entropy: f32, steps: u8| (steps, (entropy * f32::from(steps)) as u8);
        for Part { name, kind, size, entropy, hash } in &report.sections {
            self.add(Kind::Section, [(name, &None), (name, kind)]);
            self.add(Kind::SectionShape, entropy.iter().flat_map(|&e| [2, 8].map(|steps| (name, level(e, steps)))));
            self.add(Kind::SectionShape, size.iter().flat_map(|&size| [1.0, 4.0].map(|s| (name, bin(size, s)))));
            self.add(Kind::CodeHash, hash);
        }
        let order: Vec<&String> = report.sections.iter().map(|section| &section.name).collect();
        self.add(Kind::Section, Some(order).filter(|order| !order.is_empty()));
        self.add(Kind::CodeHash, &report.import_hash);
        for Part { name, kind, entropy, hash, .. } in &report.resources {
            self.add(Kind::Resource, [(name, &None), (name, kind)]);
            self.add(Kind::Resource, entropy.map(|entropy| (name, level(entropy, 10))));
            self.add(Kind::ResourceHash, hash);
        }
    }

    fn add_fuzzy_hashes(&mut self, report: &Report) {
        if let Some(vhash) = &report.vhash {
            self.add(Kind::Structure, [vhash]);
            // An executable's is a list of fields, coarsest first. Any other file's is a digest.
            if vhash.contains('z') {
                self.add(Kind::Structure, [3, 6, 10, 14].map(|length| vhash.get(..length)));
                self.add(Kind::Structure, vhash.split('z').enumerate());
            }
        }
        // An ssdeep is a block size, a letter for each block, and a letter for each block of twice that size.
        let mut parts = report.ssdeep.iter().flat_map(|ssdeep| ssdeep.split(':'));
        if let Some(block) = parts.next().and_then(|block| block.parse::<u32>().ok()) {
            for (letters, size) in parts.zip([u64::from(block), 2 * u64::from(block)]) {
                self.add(Kind::Chunk, letters.as_bytes().windows(5).map(|run| (size, run)));
            }
        }
    }

    fn add_periods(&mut self, report: &Report) {
        let Some(seen) = report.first_seen else { return };
        self.add(Kind::Period, periods(seen, &[1460, 730, 365, 120, 30, 7]));
        if let Some(kind) = &report.file_type {
            self.add(Kind::TypeInPeriod, periods(seen, &[1460, 730, 365, 120, 30]).map(|period| (kind, period)));
        }
        for tag in report.tags.iter().chain(&report.cves) {
            self.add(Kind::TagInPeriod, periods(seen, &[730, 180]).map(|period| (tag, period)));
        }
    }
}
