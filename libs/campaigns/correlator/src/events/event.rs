use serde::{Deserialize, Serialize};
use spoor_alerts::{Signal, UserOnHost};
use spoor_records::{Lease, Time};

use crate::intel_match::{IntelMatch, Listed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Signal(Signal),
    /// Routine use of a file, which matters only if intelligence lists its hash, or its risk is high.
    Activity(Signal),
    /// Intelligence lists a peer of the host, or a file in one of the two above.
    Match(IntelMatch),
    Logon(Time, UserOnHost),
    Lease(Time, Lease),
}

/// An event that names files which the malware model is still to judge. It waits in the outbox as JSON.
#[derive(Serialize, Deserialize)]
pub struct FileSighting {
    #[serde(rename = "sighting")]
    pub signal: Signal,
    /// Otherwise it is routine activity.
    #[serde(rename = "is_alarm")]
    pub is_detection: bool,
}

impl Event {
    pub fn file_sighting(&self) -> Option<FileSighting> {
        let (signal, is_detection) = match self {
            Self::Signal(signal) => (signal, true),
            Self::Activity(signal) => (signal, false),
            Self::Match(IntelMatch { subject: Listed::File { event, .. }, .. }) => (&**event, true),
            Self::Match(_) | Self::Logon(..) | Self::Lease(..) => return None,
        };
        if signal.hashes.is_empty() || signal.file.is_some() {
            return None;
        }
        Some(FileSighting { signal: signal.clone(), is_detection })
    }

    pub fn time(&self) -> Time {
        match self {
            Self::Signal(signal) | Self::Activity(signal) => signal.time,
            Self::Match(found) => found.time(),
            Self::Logon(time, _) | Self::Lease(time, _) => *time,
        }
    }
}
