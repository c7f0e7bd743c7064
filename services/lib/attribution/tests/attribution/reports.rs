use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};
use spoor_attribution::{Report, Shelf, report::Detections};
use spoor_types::malware::Platform;

use crate::fixtures::{MODEL, read, report, simulator};

fn v3(mut attributes: Value) -> Value {
    attributes["sha256"] = "ab".repeat(32).into();
    json!({ "data": { "type": "file", "attributes": attributes } })
}

#[test]
fn both_versions_of_one_report_read_the_same() {
    let labels =
        ["Trojan.Win32.Lumox.a", "Win32/Lumox.B", "Trojan.Lumox!Gen", "Exploit.CVE-2020-0001", "Exp/CVE_2020_0001"];
    let mut engines: Value = labels.iter().zip('a'..).map(|(label, name)| (name, json!({ "result": label }))).collect();
    engines["quiet"] = json!({ "result": null });
    let old = report(&json!({
        "response_code": 1, "sha256": "AB".repeat(32), "positives": 5, "total": 6, "scans": engines, "type": "Win32 EXE",
        "first_seen": "2020-01-01 00:00:10", "size": 9,
        "additional_info": {
            "imports": { "KERNEL32.dll": ["Sleep"] }, "pe-entry-point": 4096, "pe-resource-langs": { "NEUTRAL": 1 },
            "sections": [[".text", 4096, 100, 512, "6.5", "cafe"]],
        },
    }));
    let new = report(&v3(json!({
        "last_analysis_results": engines, "type_description": "Win32 EXE", "first_submission_date": 1_577_836_810_000_u64, "size": 9,
        "last_analysis_stats": { "malicious": 5, "undetected": 1, "type-unsupported": 9 },
        "pe_info": {
            "import_list": [{ "library_name": "kernel32.DLL", "imported_functions": ["Sleep"] }], "entry_point": 4096,
            "resource_langs": { "NEUTRAL": 1 },
            "sections": [{ "name": ".text", "virtual_size": 100, "raw_size": 512, "entropy": 6.5, "md5": "cafe" }],
        },
    })));
    assert_eq!(old, new);
    assert_eq!(json!([new.families, new.categories, new.cves]), json!([["lumox"], ["trojan"], ["CVE-2020-0001"]]));
    assert_eq!((new.detections, new.first_seen), (Some(Detections { malicious: 5, engines: 6 }), Some(1_577_836_810)));
}

#[test]
fn a_platform_comes_from_the_format_or_else_from_the_engines() {
    let engines = json!({ "a": { "result": "Linux/Lumox" }, "b": { "result": "Trojan.Linux.Lumox" } });
    let cases = [
        (json!({ "type_description": "Win32 DLL", "last_analysis_results": engines }), Some(Platform::Windows)),
        (json!({ "type_description": "Android", "magic": "ELF 32-bit", "tags": ["elf"] }), Some(Platform::Android)),
        (json!({ "type_description": "unknown", "magic": "POSIX shell script" }), Some(Platform::Linux)),
        (json!({ "tags": ["macho"] }), Some(Platform::Macos)),
        (json!({ "type_description": "ZIP", "last_analysis_results": engines }), Some(Platform::Linux)),
        (json!({ "type_description": "ZIP", "tags": ["contains-elf"] }), None),
    ];
    for (attributes, platform) in cases {
        assert_eq!(report(&v3(attributes.clone())).platforms, platform.into_iter().collect(), "{attributes}");
    }
}

#[test]
fn every_way_of_saving_reports_gives_the_same_ones() {
    let mut simulator = simulator();
    let values = [0, 1, 2].map(|group| simulator.implant(group));
    let expected: Vec<Result<Report, String>> = values.iter().map(|value| Ok(report(value))).collect();
    let each = |write: &dyn Fn(&Value) -> String| values.iter().map(write).collect::<String>();
    let lines = each(&|value| format!("{value}\n"));
    let forms = [
        lines.clone().into_bytes(),
        format!("\u{feff}\r\n{}", lines.replace('\n', "\r\n\r\n")).into_bytes(),
        format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        lines.replace("\"size\"", "\"reputation\": NaN,\"size\"").into_bytes(),
        zstd::encode_all(lines.as_bytes(), 1).unwrap(),
        each(&|value| format!("{value:#}\n")).into_bytes(),
        each(&|value| format!("{}\n", value["data"])).into_bytes(),
        each(&|value| value["data"]["attributes"].to_string()).into_bytes(),
        json!(values).to_string().into_bytes(),
        values
            .iter()
            .zip(1..)
            .map(|(value, key)| (format!("{key:032}"), value.clone()))
            .collect::<Value>()
            .to_string()
            .into_bytes(),
        format!("[\n{}\n]", lines.trim().replace('\n', ",\n")).into_bytes(),
        format!("{:#}", json!({ "data": values.iter().map(|value| &value["data"]).collect::<Vec<_>>() })).into_bytes(),
    ];
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(read(form), expected, "form {index}");
    }
}

#[test]
fn a_broken_report_is_named_and_the_rest_are_read() {
    let good = simulator().implant(0).to_string();
    let cut_in_a_list = &good[..=good.find('[').unwrap()];
    let error = r#"{"error": {"code": "NotFoundError"}}"#;
    let domain = r#"{"data": {"type": "domain", "attributes": {}}}"#;
    for (broken, complaint) in [
        (&good[..90], "not JSON"),
        (cut_in_a_list, "not JSON"),
        ("hello", "not JSON"),
        (error, "NotFoundError"),
        (domain, "describes a domain"),
        (r#"{"response_code": 0}"#, "has no report"),
        (r#"{"size": 5}"#, "no SHA-256"),
    ] {
        let all = read(format!("{broken}\n{good}\n{broken}\n{good}").as_bytes());
        assert_eq!(all.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true, false, true], "{broken}");
        let problem = all[2].clone().unwrap_err();
        assert!(problem.starts_with("file, line 3: ") && problem.contains(complaint), "{problem}");
    }
}

#[test]
fn a_broken_report_in_a_document_costs_no_other() {
    let good = simulator().implant(0);
    let (line, indented) = (good.to_string(), format!("{good:#}"));
    let list = format!("{:#}", json!([good, good, good]));
    let cases = [
        (format!("[INFO] fetching\n{line}\n{line}"), "-++", "line 1"),
        (format!("{}\nQuota exceeded\n{line}\n{line}", &line[..90]), "-++", "line 1"),
        (format!("{indented}\n{}\n{indented}", &indented[..200]), "+-+", "not JSON"),
        (format!("[{line},{line},{}", &line[..90]), "++-", "item 3: not JSON"),
        (format!("[{line},{{broken}},{line}]"), "+-", "passed over the rest of that line"),
        (format!("{indented}{}{indented}{indented}", indented.replacen("\"type\"", "type", 1)), "+-++", "up to line"),
        (format!("[{line}]\n[{{broken}}]\n[{line}]"), "+-+", "line 2, item 1"),
        (format!("{indented}\n  waiting\n{indented}"), "+-+", "not JSON"),
        (format!("\0\0\0{line}\nhello\n{line}"), "+-+", "line 2"),
        (format!("[{line},{line},"), "++-", "cut short"),
        (list.replacen("\"type\"", "type", 1), "-++", "item 1: not JSON"),
        ("PK\x03\x04\0\0\n{".to_owned(), "-", "unpack an archive"),
    ];
    for (text, outcomes, complaint) in cases {
        let all = read(text.as_bytes());
        assert_eq!(
            all.iter().map(|each| if each.is_ok() { '+' } else { '-' }).collect::<String>(),
            outcomes,
            "{complaint}"
        );
        let problem = all.into_iter().find_map(Result::err).unwrap();
        assert!(problem.contains(complaint), "{problem}");
    }
}

#[test]
fn the_newest_report_on_a_file_is_the_one_found_in_any_order() {
    let [old, new] = [1_400_000_000, 1_700_000_000].map(|date| report(&v3(json!({ "last_analysis_date": date }))));
    for order in [[&old, &new], [&new, &old]] {
        let mut shelf = Shelf::default();
        shelf.extend(order);
        assert_eq!(shelf.get(&new.sha256).as_ref(), Some(&new));
    }
}

#[test]
fn the_name_of_a_heuristic_is_no_family() {
    let report = Report { families: ["razy", "trojan", "lumox"].map(String::from).into(), ..Report::default() };
    assert_eq!(report.family().unwrap(), "lumox");
}

#[test]
fn any_field_may_be_missing_or_hold_anything() {
    fn spoil(value: &mut Value, rng: &mut Xoshiro256PlusPlus) {
        let junk =
            [json!(null), json!(-1), json!(1e300), json!(u64::MAX), json!("é:é"), json!(""), json!([[]]), json!({})];
        match value {
            _ if rng.random_bool(0.08) => *value = junk.choose(rng).unwrap().clone(),
            Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, rng)),
            Value::Object(fields) => fields.values_mut().for_each(|field| spoil(field, rng)),
            _ => {}
        }
    }
    let (mut simulator, mut rng) = (simulator(), Xoshiro256PlusPlus::seed_from_u64(1));
    for turn in 0..500 {
        let mut value = simulator.implant(turn);
        value["data"]["attributes"].as_object_mut().unwrap().values_mut().for_each(|field| spoil(field, &mut rng));
        let attribution = MODEL.attribute(&report(&value), 0.5);
        let total: f32 = attribution.candidates.iter().map(|candidate| candidate.probability).sum();
        assert!([total, attribution.risk, attribution.anomaly].iter().all(|x| (0.0..=1.0).contains(x)), "{value}");
    }
}
