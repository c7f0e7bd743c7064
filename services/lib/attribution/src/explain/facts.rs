//! A report as pieces of evidence, each of which can be taken away.

use spoor_types::malware::platform_list;

use crate::{Report, graph::features::Relation};

pub(crate) struct Fact {
    pub relation: Relation,
    pub words: String,
    pub remove: Box<dyn Fn(&mut Report) + Send + Sync>,
}

struct Facts(Vec<Fact>);

fn day(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).map_or(String::new(), |moment| moment.strftime("%F").to_string())
}

/// "a, b, c and 4 more".
fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = names.len().saturating_sub(3);
    let first = names.take(3).map(|name| format!("{name:.40}")).collect::<Vec<_>>().join(", ");
    if more == 0 { first } else { format!("{first} and {more} more") }
}

/// Without all of them, nothing but the report's hashes is left.
pub(crate) fn of(report: &Report) -> Vec<Fact> {
    use Relation as R;
    let mut facts = Facts(Vec::new());
    let list = |what: &str, names: &[String]| (!names.is_empty()).then(|| format!("{what} {}", some_of(names.iter())));
    facts.add_each(R::Family, "family name", &report.families, 3, |report, name| report.families.retain(|n| n != name));
    facts.add_each(R::Behaviour, "tag", &report.tags, 8, |report, tag| report.tags.retain(|other| other != tag));
    facts.add_each(R::Exploit, "exploit for", &report.cves, 2, |report, cve| report.cves.retain(|other| other != cve));
    facts.add_each(R::Language, "language", &report.languages, 2, |r, name| r.languages.retain(|other| other != name));
    let mut libraries: Vec<_> = report.libraries.iter().collect();
    libraries.sort_by_key(|library| std::cmp::Reverse(library.functions.len()));
    let libraries: Vec<String> = libraries.into_iter().map(|library| library.name.clone()).collect();
    facts.add_each(R::Import, "imports from", &libraries, 4, |r, name| r.libraries.retain(|each| each.name != *name));

    facts.add(R::Behaviour, list("category", &report.categories), |report| report.categories.clear());
    let detections = report.detections.map(|found| format!("detected by {} of {}", found.malicious, found.engines));
    facts.add(R::Behaviour, detections, |report| report.detections = None);
    facts.add(R::Call, list("API calls", &report.calls), |report| report.calls.clear());
    facts.add(R::Import, list("exports", &report.exports), |report| report.exports.clear());
    let platforms = (!report.platforms.is_empty()).then(|| platform_list(&report.platforms));
    let kind = report.file_type.clone().or(report.magic.clone()).or(platforms);
    facts.add(R::Format, kind.map(|kind| format!("file type {kind:.60}")), |report| {
        (report.file_type, report.magic) = (None, None);
        report.platforms.clear();
    });
    facts.add(R::Format, report.size.map(|size| format!("size {size} bytes")), |report| report.size = None);
    facts.add(R::Format, report.overlay.as_ref().map(|_| "appended data".into()), |report| report.overlay = None);
    let entry = report.entry_point.map(|entry| format!("entry point {entry:#x}"));
    facts.add(R::EntryPoint, entry, |report| report.entry_point = None);
    let tools = (!report.compilers.is_empty()).then(|| "compiler versions".into());
    facts.add(R::Toolchain, tools, |report| report.compilers.clear());
    facts.add(R::Toolchain, report.compiled.map(|at| format!("compiled {}", day(at))), |report| report.compiled = None);
    let sections: Vec<String> = report.sections.iter().map(|section| section.name.clone()).collect();
    facts.add(R::Layout, list("sections", &sections), |report| report.sections.clear());
    let resources = (!report.resources.is_empty()).then(|| "resources".into());
    facts.add(R::Layout, resources, |report| report.resources.clear());
    let structure = report.vhash.as_ref().or(report.import_hash.as_ref()).map(|_| "structural hashes".into());
    facts.add(R::Layout, structure, |report| (report.vhash, report.import_hash) = (None, None));
    facts.add(R::Content, report.ssdeep.as_ref().map(|_| "content (ssdeep)".into()), |report| report.ssdeep = None);
    facts.add(R::NearDuplicate, report.tlsh.as_ref().map(|_| "near-duplicates (TLSH)".into()), |r| r.tlsh = None);
    facts.add(R::Period, report.first_seen.map(|at| format!("first seen {}", day(at))), |r| r.first_seen = None);
    facts.0
}

impl Facts {
    fn add(&mut self, relation: Relation, words: Option<String>, remove: impl Fn(&mut Report) + Send + Sync + 'static) {
        self.0.extend(words.map(|words| Fact { relation, words, remove: Box::new(remove) }));
    }

    /// The first `most` names each stand alone, and the rest together.
    fn add_each(
        &mut self,
        relation: Relation,
        what: &str,
        names: &[String],
        most: usize,
        remove: fn(&mut Report, &String),
    ) {
        let (alone, rest) = names.split_at(names.len().min(most));
        for names in alone.chunks(1).chain([rest]).filter(|names| !names.is_empty()) {
            let (words, names) = (format!("{what} {}", some_of(names.iter())), names.to_vec());
            self.add(relation, Some(words), move |report| names.iter().for_each(|name| remove(report, name)));
        }
    }
}
