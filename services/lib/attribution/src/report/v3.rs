//! The attributes of a v3 file object.

use serde_json::Value;

use super::{
    Detections, Library, Part, Report, engines,
    json::{MAX_ITEMS, bounded, fields, items, moment, number, text, texts, whole},
};

pub(super) fn read(attributes: &Value) -> Report {
    let (pe, elf, statistics) = (&attributes["pe_info"], &attributes["elf_info"], &attributes["last_analysis_stats"]);
    let count = |verdict: &str| whole(&statistics[verdict]).unwrap_or(0).min(1 << 20);
    let verdicts = ["malicious", "suspicious", "harmless", "undetected"].map(count);
    let names = |list: &Value, key: &str| items(list).filter_map(|item| text(&item[key])).collect::<Vec<_>>();
    let voted = |key: &str| {
        let mut votes: Vec<_> = items(&attributes["popular_threat_classification"][key]).take(8).collect();
        votes.sort_by_key(|vote| std::cmp::Reverse(whole(&vote["count"])));
        votes.into_iter().filter_map(|vote| Some(text(&vote["value"])?.to_lowercase())).collect()
    };

    let mut room = 2 * MAX_ITEMS;
    let mut library = |name: String, mut functions: Vec<String>| {
        functions.truncate(room);
        room -= functions.len();
        Library { name: name.to_lowercase(), functions }
    };
    let mut libraries: Vec<Library> = items(&pe["import_list"])
        .filter_map(|entry| Some(library(text(&entry["library_name"])?, texts(&entry["imported_functions"]))))
        .collect();
    // An ELF file does not say which library each symbol comes from.
    let mut symbols = names(&elf["import_list"], "name");
    let shared = texts(&elf["shared_libraries"]);
    libraries.extend(shared.into_iter().map(|name| library(name, std::mem::take(&mut symbols))));

    let section = |section: &Value| Part {
        size: whole(&section["virtual_size"]).or(whole(&section["size"])),
        // Every section with no bytes in the file has the same hash.
        hash: text(&section["md5"]).filter(|_| whole(&section["raw_size"]) != Some(0)),
        ..part(section, "name", "flags")
    };
    let mut report = Report {
        file_type: text(&attributes["type_description"]),
        magic: text(&attributes["magic"]),
        first_seen: moment(&attributes["first_submission_date"]),
        analysed: moment(&attributes["last_analysis_date"]),
        detections: Detections::new(verdicts[0], verdicts.iter().sum()),
        families: voted("popular_threat_name"),
        categories: voted("popular_threat_category"),
        import_hash: text(&pe["imphash"]),
        compiled: moment(&pe["timestamp"]),
        compilers: texts(&pe["compiler_product_versions"]),
        entry_point: whole(&pe["entry_point"]).or(whole(&elf["header"]["entrypoint"])),
        libraries,
        exports: [texts(&pe["exports"]), names(&elf["export_list"], "name")].concat(),
        sections: items(&pe["sections"]).chain(items(&elf["section_list"])).map(section).collect(),
        resources: items(&pe["resource_details"]).map(|resource| part(resource, "type", "filetype")).collect(),
        languages: fields(&pe["resource_langs"]).map(|(language, _)| bounded(language)).collect(),
        overlay: pe["overlay"].is_object().then(|| part(&pe["overlay"], "name", "filetype")),
        ..Report::default()
    };
    engines::add_votes(&mut report, &attributes["last_analysis_results"]);
    report
}

fn part(value: &Value, name: &str, kind: &str) -> Part {
    Part {
        name: text(&value[name]).unwrap_or_default(),
        kind: text(&value[kind]),
        size: whole(&value["size"]),
        entropy: number(&value["entropy"]).map(|entropy| entropy.min(8.0) as f32),
        hash: text(&value["sha256"]),
    }
}
