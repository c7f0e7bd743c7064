//! What it costs to score only the hosts that changed, against their share of a full pass.

use rand::{SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_engine::synthetic;
use spoor_model::inference::{Input, Stage};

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
    let time = |inputs: &[Input]| {
        let mut outcome = Ok(());
        let each = || inputs.iter().try_for_each(|&input| engine.answer(Stage::Score, input).map(drop));
        let seconds = best_seconds(case.seconds, || outcome = each());
        outcome.map(|()| seconds * 1e3)
    };
    let whole = Input::from(&request);
    engine.answer(Stage::Score, whole.piece(0..1))?;
    let (full_ms, mut rng) = (time(&[whole])?, Xoshiro256PlusPlus::seed_from_u64(case.seed));
    // The updates of each size together change every host once, so their shares of the edges add up to one.
    let mut changed: Vec<Input> = (0..whole.host_count()).map(|host| whole.piece(host..host + 1)).collect();
    changed.shuffle(&mut rng);
    for hosts in [1, 10, 100] {
        let updates: Vec<_> = changed.chunks(hosts).map(Input::stack).collect();
        let ms = time(&updates.iter().map(Input::from).collect::<Vec<_>>())?;
        let line = serde_json::json!({
            "hosts": hosts, "ms": ms / updates.len() as f64, "full_ms": full_ms, "ratio": ms / full_ms,
        });
        println!("{line}");
    }
    Ok(())
}
