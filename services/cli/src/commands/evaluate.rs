use std::io::{self, Write};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use spoor_simulator::{Export, Scenario};
use spoor_training::{
    Case, evaluate,
    evaluate::{Figures, Outcome},
};

use crate::{
    cases::CaseArgs,
    detection::{ModelArgs, Output},
    progress::progress_bar,
};

#[derive(clap::Args)]
pub struct Args {
    /// Also score this many random simulated companies, none of which training has seen.
    #[arg(long, value_name = "COMPANIES", default_value_t = 0)]
    simulated: u32,
    /// Also score the simulated 14-day intrusion, in an office with this many desktops.
    #[arg(long, value_name = "DESKTOPS", value_parser = clap::value_parser!(u32).range(10..=10_000))]
    intrusion: Option<u32>,
    /// The first seed of the simulated traffic.
    #[arg(long, default_value_t = 1)]
    seed: u32,
    #[arg(long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    cases: CaseArgs,
}

pub fn run(args: Args) -> Result<()> {
    let mut cases = args.cases.load()?;
    let intrusion =
        |desktops| Scenario::LongIntrusion { workstations: desktops as usize, days: 14.0, export: Export::Log };
    cases.extend(args.intrusion.map(|desktops| Case::simulated(&intrusion(desktops), u64::from(args.seed))));
    ensure!(!cases.is_empty() || args.simulated > 0, "nothing to evaluate: name a case, or use --simulated");
    let (engine, settings) = (args.model.engine()?, args.model.settings());
    let score = |case: &Case| evaluate::run(case, &settings, engine.card(), &engine);

    let mut outcomes = cases.iter().map(|case| Ok((case.name.as_str(), score(case)?))).collect::<Result<Vec<_>>>()?;
    if args.simulated > 0 {
        let bar = progress_bar("simulating", "{pos}/{len}", Some(u64::from(args.simulated)));
        let company = |seed: u32| {
            score(&Case::simulated(&Scenario::Random { left_out: Vec::new() }, u64::from(args.seed) + u64::from(seed)))
                .inspect(|_| bar.inc(1))
        };
        outcomes.push((
            "simulated",
            Outcome::total(&(0..args.simulated).into_par_iter().map(company).collect::<Result<Vec<_>>>()?),
        ));
    }
    outcomes.push(("total", Outcome::total(outcomes.iter().map(|(_, outcome)| outcome))));

    let figures: Vec<(&str, Figures)> = outcomes.iter().map(|(name, outcome)| (*name, outcome.figures())).collect();
    let mut out = io::stdout().lock();
    match args.output {
        Output::Text => write_tables(&mut out, &figures)?,
        Output::Json => {
            for (name, figures) in &figures {
                let mut line = serde_json::to_value(figures)?;
                line["case"] = (*name).into();
                writeln!(out, "{line}")?;
            }
        }
    }
    Ok(())
}

fn write_tables(out: &mut impl Write, figures: &[(&str, Figures)]) -> io::Result<()> {
    let number =
        |value: Option<f64>, decimals: usize| value.map_or("-".to_owned(), |value| format!("{value:.decimals$}"));
    let minutes = |seconds: Option<f64>| number(seconds.map(|seconds| seconds / 60.0), 0);
    let of = |part: usize, whole: usize| format!("{part}/{whole}");
    let row = |out: &mut dyn Write, name: &str, cells: &[String]| {
        writeln!(out, "{name:20}{}", cells.iter().map(|cell| format!("{cell:>10}")).collect::<String>())
    };

    let headings =
        ["found", "victims", "stages", "whole", "false", "per 1000", "delay/min", "avg prec", "FP rate", "cal error"];
    row(out, "", &headings.map(str::to_owned))?;
    for (name, figures) in figures {
        let tally = &figures.tally;
        let cells = [
            of(tally.found, tally.campaigns),
            of(tally.named, tally.victims),
            of(tally.stages_found, tally.stages),
            tally.whole.to_string(),
            tally.false_host_days.to_string(),
            number(figures.false_per_thousand_host_days.filter(|_| tally.clean_host_days >= 100), 1),
            minutes(figures.median_delay_seconds),
            number(figures.average_precision, 3),
            number(figures.false_positive_rate, 6),
            number(figures.calibration_error, 4),
        ];
        row(out, name, &cells)?;
    }
    let Some((_, total)) = figures.last() else { return Ok(()) };
    let percent = |share: Option<f64>| number(share.map(|share| 100.0 * share), 1);
    writeln!(
        out,
        "\nThe screen passed {}% of hostile steps and {}% of clean ones.",
        percent(total.screen_recall),
        percent(total.screen_load)
    )?;
    for (stage, seconds) in &total.stage_delays {
        writeln!(out, "Median delay for {}: {} min.", stage.name(), minutes(Some(*seconds)))?;
    }
    if !total.behaviours.is_empty() {
        row(out, "\nfirst behaviour     ", &["victims".to_owned(), "delay/min".to_owned()])?;
    }
    for (behaviour, figures) in &total.behaviours {
        let name = serde_json::to_value(behaviour)?;
        row(
            out,
            name.as_str().unwrap_or_default(),
            &[of(figures.named, figures.victims), minutes(figures.median_delay_seconds)],
        )?;
    }
    Ok(())
}
