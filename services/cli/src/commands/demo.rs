use std::{io, net::SocketAddr, path::PathBuf};

use spoor_correlation::ServiceOptions;
use spoor_model::Model;
use spoor_pipeline::Pipeline;
use spoor_settings::DetectionSettings;
use spoor_simulator::{Export, Scenario};

use crate::{
    console, demo_malware,
    detection::{PrintArgs, Printer},
    progress::progress_bar,
};

const WORKSTATIONS: usize = 120;
const DAYS: f64 = 14.0;

#[derive(clap::Args)]
pub struct Args {
    /// Another seed gives another company and other victims.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    print: PrintArgs,
    /// Then serve the console, until interrupted.
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = console::DEFAULT_ADDRESS)]
    console: Option<SocketAddr>,
    /// Keep the result in this new directory, for `spoor run --state` and `spoor triage`.
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    crate::single_candle_thread::ensure()?;
    let is_used = args.state.as_ref().and_then(|path| path.read_dir().ok()?.next()).is_some();
    anyhow::ensure!(
        !is_used,
        "--state must be a new directory, so that no real network's baseline learns the simulation"
    );
    let scratch = args.console.map(|_| tempfile::tempdir()).transpose()?;
    let state = args.state.or(scratch.as_ref().map(|scratch| scratch.path().to_owned()));
    let mut printer = Printer::new(&args.print)?;
    eprintln!(
        "Simulating {DAYS} days of a company with {WORKSTATIONS} desktops, and one intruder. The detector sees only the flows.\n\
         At the end, an endpoint reports a file, which a model trained on generated reports attributes.\n"
    );
    let simulation =
        Scenario::LongIntrusion { workstations: WORKSTATIONS, days: DAYS, export: Export::Log }.run(args.seed);
    let mut pipeline = Pipeline::new(DetectionSettings::default(), Model::shipped()?, "demo", state.as_deref())?;
    pipeline.schedule(Vec::new(), demo_malware::events(&simulation.truth, args.seed)?);
    let bar = progress_bar("detecting", "{human_pos} flows", Some(simulation.flows().len() as u64));
    simulation.in_slices(|flows| {
        bar.inc(flows.len() as u64);
        let alerts = pipeline.observe(flows)?;
        if alerts.is_empty() { Ok(()) } else { bar.suspend(|| printer.alerts(alerts)) }
    })?;
    drop(bar);
    printer.finish(&mut pipeline)?;

    let victims: Vec<_> = simulation.truth.campaigns.iter().flat_map(|campaign| campaign.victims.keys()).collect();
    let named: Vec<_> = pipeline.correlator().campaigns()?.into_iter().flat_map(|campaign| campaign.hosts).collect();
    let right = named.iter().filter(|host| victims.contains(host)).count();
    eprintln!(
        "\nThe simulated intruder took {} hosts. Spoor named {right} of them, and {} others.",
        victims.len(),
        named.len() - right
    );

    let Some((address, state)) = args.console.zip(state) else { return Ok(()) };
    let (settings, egress, intelligence) = Default::default();
    let options = ServiceOptions {
        settings,
        egress,
        state,
        intelligence,
        may_read_files: false,
        alerts: Box::new(io::sink()),
        monitor: Default::default(),
    };
    tokio::runtime::Runtime::new()?.block_on(async {
        let _live = console::open(pipeline, None, options, address).await?;
        Ok(tokio::signal::ctrl_c().await?)
    })
}
