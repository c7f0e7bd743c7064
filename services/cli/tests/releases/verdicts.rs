//! The database is the record of verdicts, and the tenant's model follows it.

use std::fs;

use spoor_findings::question::{Answer, HeldVerdict, Question};

use crate::sample::{State, sample, succeed};

/// A confirmed campaign that took in another confirmed one, and the id of that other.
const SURVIVOR: &str = "785112099799d614d5e9dd45";
const MERGED_PREFIX: &str = "56c241";
const NEVER_JUDGED: &str = "e633ac3a16bca004085f8a34";
/// How the id of a review item of the following days begins.
const RAISED_LATER: &str = "c212f0271dce97b09f98a1c0";

/// Their ids and fingerprints.
fn held(state: &State) -> Vec<HeldVerdict> {
    let Answer::Verdicts(Some(mut held)) = state.checkpoint().0.answer(&Question::Verdicts) else { panic!() };
    for verdict in &mut held {
        verdict.from_format_1 = false;
    }
    held.sort_by(|a, b| a.id.cmp(&b.id));
    held
}

/// The sample once a command has opened it, which gives its dismissals their destinations and keeps every verdict.
fn upgraded() -> State {
    let state = State::restored();
    let ids = |state: &State| Vec::from_iter(held(state).into_iter().map(|verdict| verdict.id));
    let before = ids(&state);
    state.triage(&["undo", NEVER_JUDGED]);
    assert_eq!(ids(&state), before);
    state
}

#[test]
fn verdicts_come_back_after_the_checkpoints_are_removed() {
    let state = upgraded();
    let before = held(&state);
    assert_eq!(before.len(), 8);
    state.following_days(&sample("weights.safetensors"));
    assert_eq!(held(&state), before);

    for name in ["latest.checkpoint", "previous.checkpoint"] {
        fs::remove_file(state.path().join(name)).unwrap();
    }
    let flows = state.path().join("flows.csv");
    let mut simulate = std::process::Command::new(env!("CARGO_BIN_EXE_spoor"));
    succeed(simulate.args("simulate --hosts 12 --days 3 --attack none --output".split(' ')).arg(&flows));
    succeed(state.command("detect").arg(&flows));
    assert_eq!(held(&state), before);
    // At first no true positive could be fitted, for lack of ordinary edges to tell it from.
    let refused = state.checkpoint().0.status().refused_verdicts;
    assert!(refused.len() < 4, "{refused:?}");
}

#[test]
fn undoing_a_merged_campaign_withdraws_the_verdicts_of_its_parts() {
    let state = upgraded();
    let before = held(&state);
    assert!(before.iter().any(|verdict| verdict.id.starts_with(MERGED_PREFIX)));
    state.triage(&["undo", SURVIVOR]);
    let others = before.into_iter().filter(|verdict| !verdict.id.starts_with(MERGED_PREFIX) && verdict.id != SURVIVOR);
    assert_eq!(held(&state), others.collect::<Vec<_>>());
}

#[test]
fn restoring_the_old_database_withdraws_the_verdicts_that_were_given_since_the_upgrade() {
    let state = upgraded();
    let before = held(&state);
    state.following_days(&sample("weights.safetensors"));
    let list = state.triage(&["list"]);
    let id = list.split_whitespace().find(|word| word.starts_with(RAISED_LATER)).unwrap();
    state.triage(&["false-positive", id]);
    assert_eq!(held(&state).len(), before.len() + 1);

    state.unpack("standalone/other-files.tar.gz");
    state.following_days(&sample("weights.safetensors"));
    assert_eq!(held(&state), before);
}

#[test]
fn a_verdict_can_be_given_and_undone_while_there_is_no_checkpoint() {
    let state = State::unpacked("standalone/other-files.tar.gz");
    let before = state.triage(&["list"]);
    state.triage(&["undo", SURVIVOR]);
    assert_ne!(state.triage(&["list"]), before);
    state.triage(&["true-positive", SURVIVOR]);
    assert_eq!(state.triage(&["list"]), before);
}
