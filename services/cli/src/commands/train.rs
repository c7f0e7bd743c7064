use std::{io::Write, path::PathBuf};

use anyhow::Context;
use spoor_findings::Behaviour;
use spoor_inference::Backend;
use spoor_model::Shape;
use spoor_training::Recipe;

use crate::{cases::CaseArgs, detection::by_name, progress::TrainingProgress};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the weights, as safetensors.
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    #[arg(long, value_enum, default_value = "default")]
    size: Size,
    /// What to train on.
    #[arg(long, value_enum, default_value = "cpu")]
    device: Backend,
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// Scales the number of simulated companies and of optimiser steps. The built-in weights use 1.
    #[arg(long, default_value_t = 1.0)]
    effort: f64,
    /// A behaviour to keep out of the simulated traffic, such as dns-tunnel. May be repeated.
    #[arg(long, value_name = "BEHAVIOUR", value_parser = by_name::<Behaviour>)]
    leave_out: Vec<Behaviour>,
    #[command(flatten)]
    cases: CaseArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Size {
    /// A third of a million parameters, like the built-in weights.
    Default,
    /// 43 million parameters, for GPUs.
    Large,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    crate::single_candle_thread::ensure()?;
    // Tried first, so that a bad path fails now and not after the work.
    let cannot_write = || format!("cannot write {}", args.output.display());
    spoor_files::check_replaceable(&args.output).with_context(cannot_write)?;

    let shape = if args.size == Size::Large { Shape::LARGE } else { Shape::COMPACT };
    let mut recipe = Recipe::new(shape, args.seed, args.effort)?;
    if args.device == Backend::Cuda {
        recipe = recipe.on_gpu()?;
    }
    recipe.left_out = args.leave_out;
    recipe.cases = args.cases.load()?;
    let model = recipe.train(&TrainingProgress::new())?;
    spoor_files::replace_file(&args.output, &model.to_bytes()).with_context(cannot_write)?;
    writeln!(std::io::stdout(), "{}", model.card().digest)?;
    Ok(())
}
