//! The malware model and the VirusTotal client, each from when it has loaded.

use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use spoor_attribution::Report;
use spoor_correlator::{Attributor, Event, FileSighting};
use spoor_virustotal::VirusTotal;

use crate::lock::lock;

#[derive(Default)]
pub(crate) struct MalwareAttribution {
    /// The tenant names a model.
    is_enabled: bool,
    attributor: Mutex<Option<Arc<Attributor>>>,
    loaded: Condvar,
    /// Stays empty unless the tenant opted in.
    pub virustotal: OnceLock<Arc<VirusTotal>>,
}

impl MalwareAttribution {
    pub fn new(is_enabled: bool) -> Self {
        Self { is_enabled, ..Self::default() }
    }

    pub fn set_attributor(&self, attributor: Attributor) -> Arc<Attributor> {
        let attributor = Arc::new(attributor);
        *lock(&self.attributor) = Some(attributor.clone());
        self.loaded.notify_all();
        attributor
    }

    pub fn wait_for_attributor(&self) -> Arc<Attributor> {
        let mut current = lock(&self.attributor);
        loop {
            if let Some(attributor) = &*current {
                return attributor.clone();
            }
            current = self.loaded.wait(current).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub fn cached_report(&self, hash: &str) -> Option<Report> {
        self.virustotal.get()?.cached(hash)
    }

    /// Routine activity is nearly all harmless, so once there is a model, it is queued only if it names a file that is
    /// known to be dangerous.
    pub fn sightings_to_queue(&self, events: &[Event]) -> Vec<FileSighting> {
        if !self.is_enabled {
            return Vec::new();
        }
        let mut sightings: Vec<FileSighting> = events.iter().filter_map(Event::file_sighting).collect();
        let Some(attributor) = lock(&self.attributor).clone() else { return sightings };
        let names_dangerous_file = |sighting: &FileSighting| {
            let reports = attributor.reports(sighting, |hash| self.cached_report(hash));
            reports.found.iter().any(|report| attributor.is_dangerous(report))
        };
        sightings.retain(|sighting| sighting.is_detection || names_dangerous_file(sighting));
        sightings
    }
}
