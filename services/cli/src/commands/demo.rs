use spoor_model::Model;
use spoor_pipeline::Pipeline;
use spoor_simulator::{Export, Scenario};
use spoor_types::DetectionSettings;

use crate::{
    detection::{Output, Printer},
    progress::progress_bar,
};

const WORKSTATIONS: usize = 120;
const DAYS: f64 = 14.0;

#[derive(clap::Args)]
pub struct Args {
    /// Another seed gives another company and other victims.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, value_enum, default_value_t = Output::Text)]
    output: Output,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    eprintln!(
        "Simulating {DAYS} days of a company with {WORKSTATIONS} desktops, and one intruder. The detector sees only the flows.\n"
    );
    let simulation =
        Scenario::LongIntrusion { workstations: WORKSTATIONS, days: DAYS, export: Export::Log }.run(args.seed);
    let mut pipeline = Pipeline::new(DetectionSettings::default(), Model::shipped()?, "demo", None)?;
    let mut printer = Printer::new(args.output);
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
    Ok(())
}
