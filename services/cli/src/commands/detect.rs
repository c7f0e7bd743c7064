use std::path::PathBuf;

use ipnet::IpNet;
use spoor_pipeline::Pipeline;
use spoor_types::parse_range;

use crate::{
    detection::{ModelArgs, PrintArgs, Printer},
    input::InputArgs,
    signals::SignalArgs,
};

#[derive(clap::Args)]
pub struct Args {
    /// One of your own address ranges. May be repeated. [default: the private IPv4 and IPv6 ranges]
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
    let mut pipeline =
        Pipeline::new(args.model.settings(&args.internal), args.model.model()?, &args.tenant, args.state.as_deref())?;
    let mut printer = Printer::new(&args.print)?;
    let events = args.signals.load(&mut pipeline)?;
    let mut events = &events[..];
    let mut sorted = args.input.sort()?;
    let names = sorted.take_names();
    let mut names = &names[..];
    sorted.for_each("detecting", |flows, bar| {
        let due = names.partition_point(|name| flows.last().is_some_and(|last| name.time <= last.end()));
        pipeline.learn_names(names.split_off(..due).unwrap_or_default());
        let alerts = pipeline.observe_with(flows, &mut events)?;
        if alerts.is_empty() { Ok(()) } else { bar.suspend(|| printer.alerts(alerts)) }
    })?;
    printer.alerts(pipeline.take_events(events.to_vec())?)?;
    printer.finish(&mut pipeline)
}
