//! Files, directories and standard input, in any supported format, recognised from their content.

mod capture;
mod error;
mod format;
mod order;
mod parquet;
mod raw;
mod source;

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicU64},
};

use spoor_records::Flow;

use self::source::Source;
pub use self::{
    error::ReadError,
    format::read_stream,
    order::{InOrder, MAX_NAMES},
};
use crate::{
    Fault, Output, Records, Tally,
    datagrams::{Decoder, DecoderOptions},
    logs::LogOptions,
};

#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    pub log: LogOptions,
    pub decoder: DecoderOptions,
}

/// What reading came across, besides the records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub flows: u64,
    /// Sentences for the user, such as how many lines of which file were skipped.
    pub warnings: Vec<String>,
}

/// A list of inputs that exist.
pub struct Files {
    sources: Vec<Source>,
    names: String,
    options: FileOptions,
    progress: Arc<AtomicU64>,
}

impl Files {
    /// Lists directories, and checks that every path is there. `-` is standard input.
    pub fn find(paths: &[impl AsRef<Path>], options: FileOptions) -> Result<Self, ReadError> {
        let paths: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
        let mut sources = Vec::new();
        for path in &paths {
            source::list(path, &mut sources).map_err(|fault| ReadError::Input { name: source::name(path), fault })?;
        }
        let names = match &paths[..] {
            [path] => source::name(path),
            [first, rest @ ..] => format!("{} and {} more", source::name(first), rest.len()),
            [] => "an empty list of files".into(),
        };
        Ok(Self { sources, names, options, progress: Arc::default() })
    }

    /// Leaves out each file that is a copy of an earlier one, compressed or not, or is named again.
    pub fn without_copies(self) -> Self {
        Self { sources: source::without_copies(self.sources), ..self }
    }

    /// The size of all inputs as stored, unless one is a pipe.
    pub fn total_bytes(&self) -> Option<u64> {
        self.sources.iter().map(|source| source.size).sum()
    }

    /// Counts the stored bytes that have been read.
    pub fn progress(&self) -> Arc<AtomicU64> {
        self.progress.clone()
    }

    /// Hands over all records in the order in which they are stored. Datagram files share their templates, as if they
    /// came from one exporter.
    pub fn read<E: From<ReadError>>(&self, mut take: impl FnMut(&mut Records) -> Result<(), E>) -> Result<Report, E> {
        let mut stopped_by = None;
        let mut deliver = |records: &mut Records| {
            stopped_by = take(records).err();
            if stopped_by.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let outcome = self.read_all(&mut Output::new(&mut deliver));
        match stopped_by {
            Some(error) => Err(error),
            None => Ok(outcome?),
        }
    }

    /// Reads everything, and puts it in [`Flow::event_order`], in a temporary file if there is much of it.
    /// `on_progress` is called often.
    pub fn sort(&self, mut on_progress: impl FnMut()) -> Result<(InOrder, Report), ReadError> {
        let mut sorter = order::Sorter::new(order::RUN_FLOWS);
        let report = self.read(|records| {
            on_progress();
            sorter.add(records)
        })?;
        Ok((sorter.finish()?, report))
    }

    /// All flows in [`Flow::event_order`], for inputs that fit in memory.
    pub fn sorted_flows(&self) -> Result<Vec<Flow>, ReadError> {
        let mut all = Vec::new();
        self.sort(|| {})?.0.for_each(|flows| {
            all.extend_from_slice(flows);
            Ok::<_, ReadError>(())
        })?;
        Ok(all)
    }

    fn read_all(&self, output: &mut Output) -> Result<Report, ReadError> {
        let mut decoder = Decoder::new(self.options.decoder.clone());
        let (mut report, mut other_records) = (Report::default(), 0);
        for source in &self.sources {
            let name = source::name(&source.path);
            let outcome = source
                .open(&self.progress)
                .and_then(|(reader, modified)| read_stream(reader, modified, &self.options.log, &mut decoder, output));
            let tally = output.finish();
            match outcome.and(tally).and_then(Tally::unless_all_bad) {
                Ok(tally) => {
                    report.flows += tally.flows;
                    other_records += tally.other;
                    report.warnings.extend(tally.describe_bad().map(|bad| format!("{name}: {bad}")));
                }
                // A directory of logs has other things in it too.
                Err(fault @ (Fault::Empty | Fault::Unrecognised(_))) if source.in_directory => {
                    report.warnings.push(format!("skipped {name}: {fault}"));
                }
                Err(fault) => return Err(ReadError::Input { name, fault }),
            }
        }
        let totals = decoder.totals();
        let no_template = format!("data sets that never got their template: {}", totals.sets_without_template);
        if report.flows + other_records + totals.other_records == 0 {
            let cause = match report.warnings.first() {
                _ if totals.sets_without_template > 0 => format!("{no_template}. Give the file with the templates too"),
                Some(first) => format!("it holds no records ({first})"),
                None => "it holds no records".into(),
            };
            return Err(ReadError::Input { name: self.names.clone(), fault: Fault::Refused(cause) });
        }
        let notes = [
            (totals.sets_without_template > 0, format!("skipped {no_template}")),
            (totals.malformed > 0, format!("malformed datagrams, read only in part: {}", totals.malformed)),
            (totals.refused > 0, format!("skipped datagrams from exporters past the limit: {}", totals.refused)),
            (
                totals.estimated_times > 0,
                format!("flows with no usable time, which are given that of their export: {}", totals.estimated_times),
            ),
            (report.flows == 0, format!("{}: the records are valid, but none is a flow", self.names)),
        ];
        report.warnings.extend(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note));
        Ok(report)
    }
}
