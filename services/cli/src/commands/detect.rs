use std::path::PathBuf;

use ipnet::IpNet;
use spoor_pipeline::Pipeline;
use spoor_settings::parse_range;

use crate::{
    detection::{ModelArgs, PrintArgs, Printer},
    input::InputArgs,
    signals::SignalArgs,
};

#[derive(clap::Args)]
pub struct Args {
    /// One of your own address ranges. May be repeated. [default: those of the last run with --state, or else the private ones]
    #[arg(long, value_name = "CIDR", value_parser = parse_range, value_delimiter = ',')]
    internal: Vec<IpNet>,
    #[command(flatten)]
    print: PrintArgs,
    /// Keeps what was learned, and the campaigns, for the next run and for `spoor triage`.
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The name that alerts carry.
    #[arg(long, default_value = "local")]
    tenant: String,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    signals: SignalArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let has_state = args.state.is_some();
    detect(args).map_err(|error| match has_state && crate::reader_left(&error) {
        true => anyhow::anyhow!("the output was closed, so this run was not saved; the next one prints its alerts"),
        false => error,
    })
}

fn detect(args: Args) -> anyhow::Result<()> {
    let mut pipeline =
        Pipeline::new(args.model.settings(&args.internal), args.model.engine()?, &args.tenant, args.state.as_deref())?;
    if args.internal.is_empty() {
        pipeline.keep_saved_ranges();
    }
    if let Some(damage) = pipeline.damage() {
        eprintln!("spoor: warning: {damage}. Give the files of the last run again, with these");
    }
    let mut printer = Printer::new(&args.print)?;
    printer.alerts(pipeline.correlator_mut().start_printing()?)?;
    let events = args.signals.load(&mut pipeline)?;
    let mut sorted = args.input.sort()?;
    pipeline.schedule(sorted.take_names(), events);
    sorted.for_each("detecting", |flows, bar| {
        let alerts = pipeline.observe(flows)?;
        if alerts.is_empty() { Ok(()) } else { bar.suspend(|| printer.alerts(alerts)) }
    })?;
    printer.finish(&mut pipeline)
}
