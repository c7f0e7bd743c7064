use std::{fs, path::PathBuf};

use spoor_attribution::{CatalogueLoader, Labels, Report, read_hashes};
use tempfile::TempDir;

fn file(directory: &TempDir, content: impl AsRef<[u8]>) -> PathBuf {
    let path = directory.path().join("table.csv");
    fs::write(&path, content).unwrap();
    path
}

#[test]
fn labels_are_found_by_any_hash_in_a_table_as_a_spreadsheet_saves_it() {
    let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(64));
    let md5 = "D".repeat(32);
    let table = format!(
        "\u{feff}Our samples;;\r\n\r\nNote;APT Group;SHA-256;MD5\r\nx;APT\u{a0}28;{a};\r\n;apt28;;{md5}\r\n;Turla;{c};\r\n\
         ;Other;{c};\r\n;Unknown;{b};\r\n;Turla;1.2E+31;\r\n;;;\r\n"
    );
    let directory = TempDir::new().unwrap();
    let labels = Labels::read(&file(&directory, table)).unwrap();
    let group = |sha256: &String, other: &str| {
        let report = Report { sha256: sha256.clone(), other_hashes: vec![other.to_lowercase()], ..Report::default() };
        labels.of(&report).map(|label| label.map(|label| label.group.as_str()))
    };
    assert_eq!([group(&a, &md5), group(&b, &md5), group(&b, "")], [Some("APT 28"), Some("APT 28"), None].map(Ok));
    assert_eq!(group(&c, ""), Err(format!("{c} is under both Turla and Other")));
    let complaints = ["line 8 has no group", "line 9: \"1.2E+31\" is no"];
    assert!(
        labels.problems.len() == 2
            && labels.problems.iter().zip(complaints).all(|(found, start)| found.starts_with(start)),
        "{:?}",
        labels.problems
    );
    assert!(Labels::read(&file(&directory, format!("{a},APT28"))).err().unwrap().contains("needs a header"));
}

#[test]
fn aliases_agree_and_two_hashes_of_one_file_may_not_disagree() {
    let (a, md5, directory) = ("a".repeat(64), "d".repeat(32), TempDir::new().unwrap());
    let galaxy = r#"{"type": "threat-actor", "values": [{"value": "APT28", "meta": {"synonyms": ["Fancy Bear"]}}]}"#;
    let mut loader = CatalogueLoader::default();
    loader.add(file(&directory, galaxy).to_str().unwrap(), &Default::default()).unwrap();
    let mut labels =
        Labels::read(&file(&directory, format!("hash,group\n{a},Fancy Bear\n{a},APT28\n{md5},Turla"))).unwrap();
    assert_eq!(labels.merge_aliases(&loader.finish()), [("Fancy Bear".into(), "APT28".into())].into());

    let mut report = Report { sha256: a, ..Report::default() };
    assert_eq!(labels.of(&report).unwrap().unwrap().group, "APT28");
    assert_eq!(labels.count_without(std::slice::from_ref(&report)), 1);
    report.other_hashes.push(md5);
    assert!(labels.of(&report).unwrap_err().ends_with("under both APT28 and Turla"));
}

#[test]
fn hashes_come_from_a_column_or_from_anywhere_on_a_line() {
    let (a, b, directory) = ("a".repeat(64), "b".repeat(40), TempDir::new().unwrap());
    let c = "c".repeat(32);
    for line in [format!("{a},{c}"), format!("{a} {c}"), format!("[\"{a}\", \"{c}\"]")] {
        assert_eq!(read_hashes(&file(&directory, line)).unwrap(), [Ok(a.clone()), Ok(c.clone())]);
    }
    for text in [
        format!("name,File Hash\nx,{a}\ny,{b}\nz,{a}\n"),
        format!("# seen today\n{a}  x.exe\n\n\"{}\"", b.to_uppercase()),
        format!("{a}\nSHA1 {b} C:\\x.exe"),
    ] {
        assert_eq!(read_hashes(&file(&directory, text)).unwrap(), [Ok(a.clone()), Ok(b.clone())]);
    }
    assert!(read_hashes(&file(&directory, "name\nx\n")).unwrap_err().contains("no hashes"));
}
