//! The files that a command reads, and what it must be told about them.

use std::{path::PathBuf, sync::atomic::Ordering};

use indicatif::ProgressBar;
use jiff::tz::TimeZone;
use spoor_formats::{
    Records,
    datagrams::DecoderOptions,
    files::{FileOptions, Files, InOrder, Report},
    logs::{ColumnMapping, DateOrder, LogOptions},
};
use spoor_records::{Flow, PeerName};

use crate::progress::progress_bar;

#[derive(Clone, Debug, clap::Args)]
pub struct InputArgs {
    /// Flow logs or captures of exporters' traffic, plain, gzip or zstd; directories of them; or - for standard input.
    #[arg(required = true, value_name = "FILE|DIR|-")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Input")]
pub struct FormatArgs {
    /// The zone of times that name none, such as Europe/Prague or +02:00. [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = time_zone, allow_hyphen_values = true)]
    time_zone: Option<TimeZone>,
    /// How to read a date such as 01/02/2024: day-first or month-first.
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The column or JSON key that holds a field, such as src_ip=Client. May be repeated.
    #[arg(long = "column", value_name = "FIELD=NAME")]
    columns: Vec<ColumnMapping>,
}

fn time_zone(text: &str) -> Result<TimeZone, jiff::Error> {
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text)
}

/// Everything in the files, sorted.
pub struct Sorted {
    order: InOrder,
    flows: u64,
}

impl InputArgs {
    /// Reads and sorts every file, and prints any warnings.
    pub fn sort(&self) -> anyhow::Result<Sorted> {
        let files = self.files(DecoderOptions::default())?.without_copies();
        let (bar, bytes) = (progress_bar("reading", "{bytes}", files.total_bytes()), files.progress());
        let (order, report) = files.sort(|| bar.set_position(bytes.load(Ordering::Relaxed)))?;
        drop(bar);
        warn(&report);
        Ok(Sorted { order, flows: report.flows })
    }

    /// Hands over records as they are stored and as they were sent, with no sorting and no progress bar.
    pub fn for_each_as_stored(&self, take: impl FnMut(&mut Records) -> anyhow::Result<()>) -> anyhow::Result<()> {
        warn(&self.files(DecoderOptions { as_sent: true, ..DecoderOptions::default() })?.read(take)?);
        Ok(())
    }

    fn files(&self, decoder: DecoderOptions) -> anyhow::Result<Files> {
        let FormatArgs { time_zone, date_order, columns } = self.format.clone();
        let log = LogOptions { time_zone: time_zone.unwrap_or(TimeZone::UTC), date_order, columns };
        Ok(Files::find(&self.paths, FileOptions { log, decoder })?)
    }
}

impl Sorted {
    /// Domain names from Zeek's and Suricata's logs, in order of when each was first seen.
    pub fn take_names(&mut self) -> Vec<PeerName> {
        std::mem::take(&mut self.order.names)
    }

    /// Hands over the flows in [`Flow::event_order`], in slices, under a progress bar labelled `activity`.
    /// To print while the bar is shown, use its `suspend`.
    pub fn for_each(
        self,
        activity: &'static str,
        mut take: impl FnMut(&[Flow], &ProgressBar) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let bar = progress_bar(activity, "{human_pos} flows", Some(self.flows));
        self.order.for_each(|flows| {
            bar.inc(flows.len() as u64);
            take(flows, &bar)
        })
    }
}

fn warn(report: &Report) {
    const SHOWN: usize = 20;
    for warning in report.warnings.iter().take(SHOWN) {
        eprintln!("spoor: warning: {warning}");
    }
    if report.warnings.len() > SHOWN {
        eprintln!("spoor: and {} more warnings", report.warnings.len() - SHOWN);
    }
}
