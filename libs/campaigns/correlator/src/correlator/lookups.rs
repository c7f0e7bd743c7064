//! The files that still wait for the malware model or for VirusTotal.

use spoor_alerts::Signal;
use spoor_records::Time;

use super::{
    Correlator,
    outbox::{ATTRIBUTION, VIRUSTOTAL},
};
use crate::{FileSighting, StoreError};

impl Correlator {
    pub fn queue_for_attribution(&mut self, sightings: &[FileSighting]) -> Result<(), StoreError> {
        self.transact(|| {
            for sighting in sightings {
                self.enqueue(ATTRIBUTION, &sighting.signal.id, sighting)?;
            }
            Ok(())
        })
    }

    pub fn queue_for_virustotal(&mut self, sighting: &FileSighting) -> Result<(), StoreError> {
        self.enqueue(VIRUSTOTAL, &sighting.signal.id, sighting)
    }

    /// Those since then, with a hash, on hosts where none of their files has been judged.
    pub fn unjudged_detections(&self, since: Time) -> Result<Vec<Signal>, StoreError> {
        let query = "SELECT body FROM signals AS own WHERE time > ?1 AND json_array_length(body, '$.hashes') > 0
                     AND NOT EXISTS (SELECT 1 FROM signals WHERE host = own.host AND time > ?1
                         AND body -> 'file' IS NOT NULL
                         AND body ->> '$.hashes[0]' IN (SELECT value FROM json_each(own.body, '$.hashes')))
                     ORDER BY time DESC LIMIT 1000";
        self.database.select(query, [since.0])
    }

    /// Hashes that waited for a model, or for VirusTotal, must not go out once the tenant has withdrawn either.
    pub(super) fn drop_unwanted_lookups(&self) -> Result<(), StoreError> {
        let malware = self.settings.malware.as_ref();
        if malware.is_none() {
            self.clear_outbox(ATTRIBUTION)?;
        }
        if malware.is_none_or(|malware| malware.virus_total.is_none()) {
            self.clear_outbox(VIRUSTOTAL)?;
        }
        Ok(())
    }
}
