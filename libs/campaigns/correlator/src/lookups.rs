//! The files that still wait for the malware model or for VirusTotal.

use spoor_alerts::Signal;
use spoor_records::Time;

use crate::{
    Correlator, StoreError,
    outbox::{ATTRIBUTION, VIRUSTOTAL},
};

impl Correlator {
    /// Those since then, with a hash, on hosts where none of their files has been judged.
    pub fn unjudged_detections(&self, since: Time) -> Result<Vec<Signal>, StoreError> {
        let query = "SELECT body FROM signals AS own WHERE time > ?1 AND json_array_length(body, '$.hashes') > 0
                     AND NOT EXISTS (SELECT 1 FROM signals WHERE host = own.host AND time > ?1 AND body -> 'file' IS NOT NULL
                         AND body ->> '$.hashes[0]' IN (SELECT value FROM json_each(own.body, '$.hashes')))
                     ORDER BY time DESC LIMIT 1000";
        self.select(query, [since.0])
    }

    /// Hashes that waited for a model, or for VirusTotal, must not go out once the tenant has withdrawn either.
    pub fn drop_unwanted_lookups(&self) -> Result<(), StoreError> {
        let malware = self.settings.malware.as_ref();
        let wanted = [(ATTRIBUTION, malware.is_some()), (VIRUSTOTAL, malware.is_some_and(|m| m.virus_total.is_some()))];
        let mut unwanted = wanted.into_iter().filter(|(_, is_wanted)| !is_wanted);
        unwanted.try_for_each(|(queue, _)| self.execute("DELETE FROM outbox WHERE destination = ?", [queue]).map(drop))
    }
}
