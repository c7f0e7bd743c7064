//! What the status says about a tenant's inputs.

use spoor_api::{CollectorStatus, Silence, SourceStatus, Status};
use spoor_process::report::{self, IngestReport, merge_sources};

/// Further silent sources are only counted among the problems.
const MAX_NAMED: usize = 5;

pub(crate) fn add_to_status(reports: Vec<IngestReport>, status: &mut Status) {
    for source in merge_sources(&reports) {
        status.sources.push(SourceStatus {
            name: source.name,
            site: source.site,
            last_flows: source.last_flows,
            silent_after_seconds: source.silent_after_seconds,
            silence: source.silence.map(silence),
        });
    }
    let mut silences = status.sources.iter().filter_map(|source| source.silence.as_ref());
    status.problems.extend(silences.by_ref().take(MAX_NAMED).map(|silence| silence.message.clone()));
    if let more @ 1.. = silences.count() {
        status.problems.push(format!("{more} more sources are silent."));
    }
    for report in reports {
        let silence = report.silence.map(silence);
        status.collectors.push(CollectorStatus { flows: report.flows, silence, detail: report.detail });
    }
}

fn silence(report::Silence { reason, message }: report::Silence) -> Silence {
    Silence { reason, message }
}
