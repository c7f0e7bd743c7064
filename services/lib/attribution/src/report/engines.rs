//! What antivirus engines agree on, from their own labels.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Detections, Report, json, platform};

const MIN_VOTES: usize = 2;
const MAX_NAMES: usize = 3;

const CATEGORIES: &str =
    "adware banker downloader dropper hacktool miner phishing ransomware spyware trojan virus worm";
/// Words in labels that name a platform, a file type, a kind of malware or a way of detecting it.
const GENERIC: &str = "agent aidetect aidetectmalware android androidos application artemis attribute backdoor bash \
    behaveslike classic cloud confidence dangerousobject detected eldorado exploit file gen2 generic generickd \
    generickdz generik heur heuristic high highconfidence html java kcloud linux macho macos macro malformed malicious \
    malware moderate msexcel msil msoffice msword multi o97m obfuscated other packed possible powershell program \
    python ransom riskware save score script shell static susgen suspected suspicious threat troj trojandownloader \
    trojandropper trojanspy trojware unsafe unwanted variant w97m win32 win64 windows x2000m x97m";

/// What engines call a heuristic or a packer. They are evidence, but unrelated malware shares them, so they are no family.
const HEURISTIC: &str = "agentb babar barys basic bitrep bluteal bulz casdet cerbu convagent docdl doina donoff dynamer \
    fragtor fugrafa genkryptik graftor injector jaik jatif johnnie kazy kryptik lazy malgent marsilia midie mikey \
    msilheracles msilperseus nekark obfuse occamy phonzy presenoker pwshell razy redcap sabsik skeeyah strictor symmi \
    tedy themida tiggre ulise ursu valyria vmprotect wacatac ymacco zusy";

pub(super) fn is_heuristic(word: &str) -> bool {
    HEURISTIC.split(' ').any(|heuristic| heuristic == word)
}

pub(super) fn is_generic(word: &str) -> bool {
    GENERIC.split(' ').chain(CATEGORIES.split(' ')).any(|generic| generic == word)
}

/// Fills in what the report does not sum up itself, from each engine's `result`.
pub(super) fn add_votes(report: &mut Report, results: &Value) {
    let label = |(_, result): (&String, &Value)| Some(json::text(&result["result"])?.to_lowercase());
    let labels: Vec<String> = json::fields(results).filter_map(label).collect();
    if report.detections.is_none() {
        report.detections = Detections::new(labels.len() as u64, json::fields(results).count() as u64);
    }
    // Several products share one engine, and its label counts once.
    let labels: BTreeSet<&str> = labels.iter().map(|label| label.trim_end_matches(" (b)")).collect();
    let (mut words, mut cves) = (BTreeMap::<&str, usize>::new(), BTreeMap::<String, usize>::new());
    for label in labels {
        let parts: Vec<&str> = label.split(|character: char| !character.is_ascii_alphanumeric()).collect();
        let is_number = |part: &str| part.len() >= 4 && part.bytes().all(|byte| byte.is_ascii_digit());
        for cve in parts.windows(3).filter(|parts| parts[0] == "cve" && is_number(parts[1]) && is_number(parts[2])) {
            *cves.entry(cve.join("-").to_uppercase()).or_default() += 1;
        }
        BTreeSet::from_iter(parts).into_iter().for_each(|word| *words.entry(word).or_default() += 1);
    }
    report.cves.extend(cves.into_iter().filter(|(_, votes)| *votes >= MIN_VOTES).map(|(cve, _)| cve));

    let mut words: Vec<(&str, usize)> = words.into_iter().filter(|(_, votes)| *votes >= MIN_VOTES).collect();
    words.sort_by_key(|(_, votes)| std::cmp::Reverse(*votes));
    let words = || words.iter().map(|(word, _)| *word);
    report.platforms.extend(words().filter_map(platform::in_label));
    if report.families.is_empty() && report.categories.is_empty() {
        let is_name = |word: &&str| {
            let digits = word.bytes().filter(u8::is_ascii_digit).count();
            word.len() >= 4 && 2 * digits < word.len() && !is_generic(word)
        };
        let is_category = |word: &&str| CATEGORIES.split(' ').any(|category| category == *word);
        report.families = words().filter(is_name).take(MAX_NAMES).map(str::to_owned).collect();
        report.categories = words().filter(is_category).take(MAX_NAMES).map(str::to_owned).collect();
    }
}
