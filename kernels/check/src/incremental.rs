//! What it costs to score only the hosts that changed, against their share of a full pass.

use rand::{SeedableRng, seq::index};
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_inference::synthetic;
use spoor_types::inference::{Input, Stage};

use crate::{
    models,
    timing::{Case, best_seconds},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    case: Case,
}

pub fn run(Args { case }: &Args) -> anyhow::Result<()> {
    let model = case.model.model()?;
    let engine = models::engine(&model, case.backend)?;
    let request = synthetic::request(model.card().shape, &case.degrees(), case.seed);
    let time = |input: Input| {
        let mut outcome = Ok(());
        let seconds = best_seconds(case.seconds, || outcome = engine.answer(Stage::Score, input).map(drop));
        outcome.map(|()| seconds * 1e3)
    };
    let whole = Input::from(&request);
    engine.answer(Stage::Score, whole.piece(0..1))?;
    let (full_ms, mut rng) = (time(whole)?, Xoshiro256PlusPlus::seed_from_u64(case.seed));
    for one_in in [1000, 100, 10] {
        let changed = index::sample(&mut rng, whole.host_count(), whole.host_count().div_ceil(one_in));
        let update = Input::stack(&changed.iter().map(|host| whole.piece(host..host + 1)).collect::<Vec<_>>());
        let (ms, share) =
            (time((&update).into())?, Input::from(&update).edge_count() as f64 / whole.edge_count() as f64);
        let line = serde_json::json!({
            "hosts": changed.len(), "edge_share": share, "ms": ms, "full_ms": full_ms, "ratio": ms / (full_ms * share),
        });
        println!("{line}");
    }
    Ok(())
}
