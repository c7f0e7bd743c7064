use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use spoor_files::{Replacement, check_replaceable};
use spoor_formats::logs::CsvWriter;
use spoor_simulator::{Export, Scenario};

use crate::progress::progress_bar;

/// A simulation is held in memory, at some 40 kB for each host and day.
const MAX_HOST_DAYS: f64 = 200_000.0;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the flows, as plain CSV. [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where to write what really happened, as `spoor evaluate` reads it.
    #[arg(long, value_name = "FILE")]
    truth: Option<PathBuf>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Desktops. Servers are added to suit.
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u32).range(10..=50_000))]
    hosts: u32,
    /// The intrusion stretches to fit. Under a week leaves little time to learn a baseline before it starts.
    #[arg(long, default_value_t = 14.0)]
    days: f64,
    #[arg(long, value_enum, default_value_t = Attack::Intrusion)]
    attack: Attack,
    /// Write each direction as its own record, cut at an active timeout, as NetFlow does.
    #[arg(long)]
    one_way: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Attack {
    /// One campaign: a beacon, lateral movement, staging and slow exfiltration.
    Intrusion,
    /// Many campaigns of random kinds.
    Mixed,
    None,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (workstations, days) = (args.hosts as usize, args.days);
    ensure!(days > 0.0 && days <= 365.0, "--days must be above 0 and at most 365");
    ensure!(f64::from(args.hosts) * days <= MAX_HOST_DAYS, "--hosts times --days may be at most {MAX_HOST_DAYS}");
    for path in args.output.iter().chain(&args.truth) {
        check_replaceable(path).with_context(|| cannot_write(path))?;
    }
    let export = if args.one_way { Export::NetFlow } else { Export::Log };
    let simulation = match args.attack {
        Attack::Intrusion => Scenario::LongIntrusion { workstations, days, export },
        Attack::Mixed => Scenario::MixedCampaigns { workstations, days, export },
        Attack::None => Scenario::Clean { workstations, days, export },
    }
    .run(args.seed);

    let write_flows = |output: &mut dyn Write| {
        let mut writer = io::BufWriter::new(output);
        let mut csv = CsvWriter::new(&mut writer)?;
        let bar = progress_bar("writing", "{human_pos} flows", Some(simulation.flows().len() as u64));
        for flow in bar.wrap_iter(simulation.flows()) {
            csv.write(&flow)?;
        }
        anyhow::Ok(writer.flush()?)
    };
    // Both are written before either is replaced, since they belong together.
    let mut files = Vec::new();
    if let Some(path) = &args.truth {
        let truth = serde_json::to_vec_pretty(&simulation.truth)?;
        files.push(prepare(path, |file| Ok(file.write_all(&truth)?))?);
    }
    match &args.output {
        Some(path) => files.push(prepare(path, write_flows)?),
        None => {
            commit(std::mem::take(&mut files))?;
            write_flows(&mut io::stdout().lock())?;
        }
    }
    commit(files)
}

fn prepare(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>,
) -> anyhow::Result<(&Path, Replacement)> {
    let mut file = Replacement::new(path).with_context(|| cannot_write(path))?;
    write(&mut file).with_context(|| cannot_write(path))?;
    Ok((path, file))
}

fn commit(files: Vec<(&Path, Replacement)>) -> anyhow::Result<()> {
    files.into_iter().try_for_each(|(path, file)| file.commit().with_context(|| cannot_write(path)))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
