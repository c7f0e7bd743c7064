use std::sync::LazyLock;

use serde_json::Value;
use spoor_attribution::{Catalogue, Model, Recipe, Report, report::read_stream, simulate::Simulator};

pub const GROUPS: usize = 6;

/// Has already made the training reports, so whatever it makes next is new to the model.
pub fn simulator() -> Simulator {
    let mut simulator = Simulator::new(GROUPS, 1);
    simulator.reports(24);
    simulator
}

pub static MODEL: LazyLock<Model> = LazyLock::new(|| {
    Recipe::new(&Catalogue::default()).train(Simulator::new(GROUPS, 1).labelled(24), Vec::new()).unwrap().model
});

pub fn report(value: &Value) -> Report {
    Report::from_json(value).unwrap()
}

pub fn read(bytes: &[u8]) -> Vec<Result<Report, String>> {
    let mut all = Vec::new();
    let mut take = |batch| {
        all.extend(batch);
        Ok(())
    };
    read_stream("file", bytes, &mut take).unwrap();
    all
}
