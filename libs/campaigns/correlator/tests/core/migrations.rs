//! Opens the databases that 0.1.0 wrote.

use std::{fs, fs::File, path::Path};

use flate2::read::GzDecoder;
use rusqlite::Connection;
use spoor_correlator::{Correlator, DATABASE, StoreError};
use spoor_findings::{
    FeatureRows, Judgement, Verdict,
    question::{Answer, Question},
};
use tempfile::TempDir;

use crate::fixtures::*;

const STANDALONE: &str = "standalone/backup.tar.zst";
/// In that sample, a confirmed campaign was later merged into an older one.
const MERGED: &str = "56c241dd63bc96b0f09b7054";
const SURVIVOR: &str = "785112099799d614d5e9dd45";
/// Its verdicts in the order of its audit trail, each under the campaign that holds it now.
const JUDGED: [(&str, Option<Judgement>); 8] = [
    ("5e9ef929774af29506107e72", DISMISSED),
    ("b268ba67f98f3f15e16d3f75", DISMISSED),
    ("e9266b9eb24b0b0cea334d5e", CONFIRMED),
    (SURVIVOR, CONFIRMED),
    ("1e50100c0aa5b4e5bcd51730", CONFIRMED),
    ("e362a63ae3437aa50f6cb112", CONFIRMED),
    ("3aeb3b9b61d028f1c9236bec", DISMISSED),
    ("846fa358a0b638b82d53a00d", DISMISSED),
];
const UNDONE: &str = "9b542550ff211bfef067d123";

fn unpack(archive: &str) -> TempDir {
    let file = File::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../samples/0.1.0").join(archive)).unwrap();
    let directory = tempfile::tempdir().unwrap();
    if archive.ends_with(".zst") {
        tar::Archive::new(zstd::Decoder::new(file).unwrap()).unpack(&directory).unwrap();
    } else {
        tar::Archive::new(GzDecoder::new(file)).unpack(&directory).unwrap();
    }
    directory
}

fn open(state: &TempDir) -> Result<Correlator, StoreError> {
    Correlator::open(&state.path().join(DATABASE), "acme")
}

fn connect(state: &TempDir) -> Connection {
    Connection::open(state.path().join(DATABASE)).unwrap()
}

fn owned(verdicts: &[(&str, Option<Judgement>)]) -> Vec<(String, Option<Judgement>)> {
    verdicts.iter().map(|&(id, judgement)| (id.to_owned(), judgement)).collect()
}

/// A verdict as a checkpoint of 0.1.0 holds it, which differs from what its campaign gives now.
fn held(id: &str, judgement: Option<Judgement>) -> Verdict {
    Verdict { judgement, edges: FeatureRows::new(&["Period"], [&[2.0][..]]), ..Verdict::undo(id.into()) }
}

fn dismissals() -> Vec<(String, Option<Judgement>)> {
    owned(&JUDGED).into_iter().filter(|(_, judgement)| *judgement == DISMISSED).collect()
}

fn detector_of_the_sample() -> FakeDetector {
    let verdicts = JUDGED.map(|(id, judgement)| held(if id == SURVIVOR { MERGED } else { id }, judgement));
    FakeDetector { verdicts: verdicts.to_vec() }
}

#[test]
fn every_sample_database_can_rebuild_a_detector_that_has_lost_its_verdicts() {
    let services = [("a661566979fc856fdfca5d5e", DISMISSED), ("d82b14f1f00ace05f407b263", CONFIRMED)];
    let samples = [
        (STANDALONE, &JUDGED[..]),
        ("standalone/other-files.tar.gz", &JUDGED[..]),
        // Most of this one is still in its write-ahead log.
        ("services/correlation.tar.gz", &services[..]),
    ];
    for (archive, judged) in samples {
        let (state, mut detector) = (unpack(archive), FakeDetector::default());
        assert_eq!(detector.reconcile(&mut open(&state).unwrap()), owned(judged), "{archive}");
        assert!(detector.verdicts.iter().all(|verdict| !verdict.edges.is_empty() && !verdict.hosts.is_empty()));
        assert_eq!(open(&state).unwrap().verdicts().unwrap(), detector.verdicts);
    }
}

#[test]
fn the_first_reconciliation_adopts_the_detectors_own_verdicts() {
    let (state, mut detector) = (unpack(STANDALONE), detector_of_the_sample());
    detector.verdicts.insert(0, held("pruned", DISMISSED));

    // Neither a backlog, an answer that breaks off nor a restart uses up the adoption.
    let mut correlator = open(&state).unwrap();
    assert_eq!(correlator.reconcile_verdicts(|_| Answer::Verdicts(None)).unwrap(), []);
    let breaks_off = |question| match question {
        Question::Verdict(_) => Answer::Verdict(None),
        other => detector.answer(other),
    };
    assert_eq!(correlator.reconcile_verdicts(breaks_off).unwrap(), []);
    drop(correlator);

    let mut correlator = open(&state).unwrap();
    // The dismissals are sent again, now with their destinations.
    assert_eq!(detector.reconcile(&mut correlator), dismissals());
    let recorded = correlator.verdicts().unwrap();
    assert!(recorded.len() == JUDGED.len() + 1 && recorded.iter().all(|verdict| detector.verdicts.contains(verdict)));
    for verdict in recorded {
        let is_adopted = verdict.judgement == CONFIRMED || verdict.id == "pruned";
        assert_eq!(verdict.judged.is_empty(), is_adopted, "{}", verdict.id);
    }

    detector.verdicts.push(held("stray", CONFIRMED));
    correlator.judge(SURVIVOR, None, "ada", "").unwrap();
    assert_eq!(detector.reconcile(&mut correlator), owned(&[(MERGED, None), ("stray", None)]));
}

#[test]
fn a_held_verdict_is_not_adopted_if_its_campaign_contradicts_it_or_was_judged_since() {
    let (state, mut detector) = (unpack(STANDALONE), detector_of_the_sample());
    let (dismissed, _) = JUDGED[0];
    detector.apply(&held(dismissed, CONFIRMED));
    detector.apply(&held(UNDONE, CONFIRMED));
    let mut correlator = open(&state).unwrap();
    let latest = correlator.judge(SURVIVOR, CONFIRMED, "ada", "").unwrap();

    let corrections = [owned(&[(MERGED, None), (UNDONE, None)]), dismissals(), owned(&[(SURVIVOR, CONFIRMED)])];
    assert_eq!(detector.reconcile(&mut correlator), corrections.concat());
    assert_eq!(correlator.verdicts().unwrap().last(), Some(&latest));
}

#[test]
fn a_verdict_that_waits_in_an_old_outbox_is_read() {
    let (state, mut detector) = (unpack(STANDALONE), FakeDetector::default());
    let mut correlator = open(&state).unwrap();
    assert_eq!(detector.receive(&mut correlator), owned(&JUDGED[7..]));
    let recorded = correlator.verdicts().unwrap().remove(7);
    assert_eq!((&detector.verdicts[0].hosts, &detector.verdicts[0].edges), (&recorded.hosts, &recorded.edges));
}

#[test]
fn a_newer_database_is_refused_and_left_as_it_is() {
    let state = unpack(STANDALONE);
    connect(&state).pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(state.path().join(DATABASE)).unwrap();
    let refusal = open(&state).err().unwrap().to_string();
    assert!(refusal.contains("has format 99") && refusal.ends_with("upgrade Spoor"), "{refusal}");
    assert!(fs::read(state.path().join(DATABASE)).unwrap() == before);
}

#[test]
fn a_migration_that_fails_changes_nothing() {
    let state = unpack(STANDALONE);
    connect(&state).execute("UPDATE findings SET body = '{}' WHERE campaign = ?", [SURVIVOR]).unwrap();
    assert!(matches!(open(&state), Err(StoreError::Migration(_))));
    let database = connect(&state);
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).unwrap(), 1);
    assert!(!database.table_exists(None, "verdicts").unwrap());
}

#[test]
fn what_rested_on_an_indicator_under_the_first_release_can_be_withdrawn() {
    let state = unpack(STANDALONE);
    let mut correlator = open(&state).unwrap();
    let listed = |correlator: &Correlator| {
        let signals = correlator.campaigns().unwrap().into_iter().flat_map(|campaign| campaign.signals);
        signals.filter(|signal| signal.peer.is_some()).map(|signal| signal.source).collect::<Vec<_>>()
    };
    let sources = listed(&correlator);
    assert!(!sources.is_empty());
    let emptied: Vec<_> = sources.iter().map(|source| (source.as_str(), "192.0.2.200")).collect();
    correlator.withdraw_unlisted(&crate::intelligence::hunter(&emptied), None).unwrap();
    assert_eq!(listed(&correlator), [""; 0]);
}

#[test]
fn a_review_item_that_repeated_a_campaign_leads_to_it() {
    let correlator = open(&unpack(STANDALONE)).unwrap();
    assert_eq!(correlator.campaign("6df6da897c07e085db415436").unwrap().alert.id, SURVIVOR);
    let suppressed: Vec<_> = correlator.triage().unwrap().into_iter().filter(|item| item.suppressed).collect();
    assert!(suppressed.len() == 1 && suppressed[0].id == UNDONE);
}
