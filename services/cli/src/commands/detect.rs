use std::path::PathBuf;

use spoor_inference::Precision;
use spoor_pipeline::RunOptions;

use crate::{
    detection::{PrintArgs, Printer},
    input::InputArgs,
    remembered::RememberedArgs,
    signals::SignalArgs,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    print: PrintArgs,
    /// Keeps what was learned, and the campaigns, for the next run and for `spoor triage`.
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    precision: Precision,
    #[command(flatten)]
    signals: SignalArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    remembered: RememberedArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let has_state = args.state.is_some();
    detect(args).map_err(|error| match has_state && crate::reader_left(&error) {
        true => anyhow::anyhow!("the output was closed, so this run was not saved; the next one prints its alerts"),
        false => error,
    })
}

fn detect(args: Args) -> anyhow::Result<()> {
    let state = args.state.as_deref();
    let options = RunOptions::remembered(state)?;
    args.remembered.announce(&options, false)?;
    let mut pipeline = args.remembered.open(options, &args.precision, state)?;
    if let Some(damage) = pipeline.damage() {
        eprintln!("spoor: warning: {damage}. Give the files of the last run again, with these");
    }
    let mut printer = Printer::new(&args.print)?;
    printer.alerts(pipeline.correlator_mut().start_printing()?)?;
    let events = args.signals.load(&mut pipeline, state)?;
    let mut sorted = args.input.sort()?;
    pipeline.schedule(sorted.take_names(), events);
    sorted.for_each("detecting", |flows, bar| {
        let alerts = pipeline.observe(flows)?;
        if alerts.is_empty() { Ok(()) } else { bar.suspend(|| printer.alerts(alerts)) }
    })?;
    printer.finish(&mut pipeline)
}
