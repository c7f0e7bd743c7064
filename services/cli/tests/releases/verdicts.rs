//! The database is the record of verdicts, and the tenant's model follows it.

use std::fs;

use spoor_findings::question::{Answer, HeldVerdict, Question};

use crate::sample::{State, sample, succeed};

/// A confirmed campaign that took in another confirmed one, and the id of that other.
const SURVIVOR: &str = "785112099799d614d5e9dd45";
const MERGED_PREFIX: &str = "56c241";

fn held(state: &State) -> Vec<HeldVerdict> {
    let Answer::Verdicts(Some(mut held)) = state.checkpoint().0.answer(&Question::Verdicts) else { panic!() };
    held.sort_by(|a, b| a.id.cmp(&b.id));
    held
}

#[test]
fn verdicts_come_back_after_the_checkpoints_are_removed() {
    let state = State::restored();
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
    let state = State::restored();
    let before = held(&state);
    assert!(before.iter().any(|verdict| verdict.id.starts_with(MERGED_PREFIX)));
    state.triage(&["undo", SURVIVOR]);
    let others = before.into_iter().filter(|verdict| !verdict.id.starts_with(MERGED_PREFIX) && verdict.id != SURVIVOR);
    assert_eq!(held(&state), others.collect::<Vec<_>>());
}
