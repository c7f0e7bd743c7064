//! A v2 file report. Only those fetched with `allinfo` hold more than the engines' verdicts.

use serde_json::Value;

use super::{
    Detections, Library, Part, Report, engines,
    json::{bounded, fields, items, moment, number, text, texts, whole},
};

pub(super) fn read(reply: &Value) -> Report {
    let more = &reply["additional_info"];
    // Dumps from MongoDB spell a key's dot as `_!_`.
    let library = |(name, functions): (&String, &Value)| Library {
        name: bounded(name).replace("_!_", ".").to_lowercase(),
        functions: texts(functions),
    };
    // Name, address, size in memory, size in the file, entropy and MD5.
    let section = |row: &Value| Part {
        name: text(&row[0]).unwrap_or_default(),
        kind: None,
        size: whole(&row[2]),
        entropy: number(&row[4]).map(|entropy| entropy.min(8.0) as f32),
        hash: text(&row[5]).filter(|_| whole(&row[3]) != Some(0)),
    };
    let resource =
        |(hash, kind): (&String, &Value)| Part { kind: text(kind), hash: Some(bounded(hash)), ..Part::default() };
    let mut report = Report {
        file_type: text(&reply["type"]),
        magic: text(&more["magic"]),
        first_seen: moment(&reply["first_seen"]),
        analysed: moment(&reply["scan_date"]),
        detections: whole(&reply["positives"]).zip(whole(&reply["total"])).and_then(|(a, b)| Detections::new(a, b)),
        import_hash: text(&more["pe-imphash"]),
        compiled: moment(&more["pe-timestamp"]),
        entry_point: whole(&more["pe-entry-point"]),
        libraries: fields(&more["imports"]).take(64).map(library).collect(),
        exports: texts(&more["exports"]),
        sections: items(&more["sections"]).map(section).collect(),
        resources: fields(&more["pe-resource-list"]).map(resource).collect(),
        languages: fields(&more["pe-resource-langs"]).map(|(language, _)| bounded(language)).collect(),
        ..Report::default()
    };
    engines::add_votes(&mut report, &reply["scans"]);
    report
}
