use std::io::{self, Write};

use rayon::prelude::*;
use spoor_model::Shape;
use spoor_settings::DetectionSettings;
use spoor_simulator::Scenario;
use spoor_training::{Case, Recipe, evaluate, evaluate::Outcome};

use crate::{cases::CaseArgs, progress::TrainingProgress};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// As for `spoor train`.
    #[arg(long, default_value_t = 0.1)]
    effort: f64,
    /// Random simulated companies to score each variant on, besides the cases.
    #[arg(long, value_name = "COMPANIES", default_value_t = 40)]
    simulated: u32,
    #[command(flatten)]
    cases: CaseArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    crate::single_candle_thread::ensure()?;
    let recipe = Recipe::new(Shape::COMPACT, args.seed, args.effort)?;
    let scenario = Scenario::Random { left_out: Vec::new() };
    let simulated: Vec<Case> =
        (0..args.simulated).into_par_iter().map(|seed| Case::simulated(&scenario, u64::from(seed))).collect();
    let sets = [("cases", args.cases.load()?), ("simulated", simulated)];
    spoor_training::ablate(&recipe, &TrainingProgress::new(), &mut |variant, card, inference| {
        for (set, cases) in sets.iter().filter(|(_, cases)| !cases.is_empty()) {
            let outcomes =
                cases.par_iter().map(|case| evaluate::run(case, &DetectionSettings::default(), card, inference));
            let mut line =
                serde_json::to_value(Outcome::total(&outcomes.collect::<anyhow::Result<Vec<_>>>()?).figures())?;
            line["variant"] = variant.into();
            line["set"] = (*set).into();
            line["seed"] = args.seed.into();
            writeln!(io::stdout(), "{line}")?;
        }
        Ok(())
    })
}
