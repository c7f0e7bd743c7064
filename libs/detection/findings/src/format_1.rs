//! Format 1, which Spoor 0.1.0 wrote, kept feature vectors as bare numbers. These are their names, and never change.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::feature_rows::FeatureRows;

/// The numbers of a host, in order.
#[rustfmt::skip]
pub const HOST_FEATURES: [&str; 54] = [
    "TenantAge", "TenantSize", "TenantBusy", "Age", "ActiveHours", "DaysActive", "Clients", "AdminClients",
    "OutsideVisits", "InsideServers", "OutsideServers", "RareServers", "RareShare", "RareRhythms", "UsualNewOutside",
    "UsualNewInside", "UsualNewRare", "Edges", "OpenedStep", "OpenedHour", "OpenedExcess", "KerberosHour",
    "KerberosExcess", "ServedHour", "NewOutsideStep", "NewOutsideHour", "NewOutsideExcess", "NewInsideStep",
    "NewInsideHour", "NewInsideDay", "NewInsideExcess", "NewOddPortHour", "NewOddPortExcess", "NewMailHour",
    "NewMailExcess", "NewRareDay", "NewRareExcess", "FailedOutsideHour", "FailedOutsideExcess", "FailedInsideHour",
    "FailedInsideDay", "FailedInsideExcess", "UploadHour", "UploadDay", "UploadExcess", "UsualUpload", "PushDay",
    "PushExcess", "UsualPush", "ReachedSurprise", "PathWeight", "PathHops", "PathDepth", "PathSources",
];

/// The numbers of an edge, in order.
#[rustfmt::skip]
pub const EDGE_FEATURES: [&str; 101] = [
    "ToOutside", "ToInside", "FromInside", "TenantAgeAtBirth", "ClientHoursAtBirth", "ClientAgeAtBirth",
    "RepliesKnown", "DurationKnown", "HasBaseline", "ServiceHasBaseline", "OthersSent", "OthersSentSpread",
    "ActiveNow", "PeerIsClient", "PeerServers", "Web", "OtherWeb", "Dns", "Housekeeping", "Mail", "Smb",
    "RemoteDesktop", "WinRm", "Rpc", "Shell", "Kerberos", "Directory", "Database", "KnownApplication", "Dynamic",
    "Unassigned", "Udp", "NoPorts", "Age", "DaysActive", "PeerAgeAtBirth", "BornInBurst", "BornAfterKerberos",
    "BornAfterVisitor", "PairIsOlder", "ServiceClients", "PeerClients", "PeerShare", "PeerNewClients",
    "PeerEarlyClients", "SubnetPeers", "SubnetPairs", "PortClients", "Gaps", "Period", "Jitter", "OnBeat",
    "ExactBeat", "Bursty", "ActiveSteps", "RecentHour", "RecentSteps", "Solitude", "Connections", "OpenedStep",
    "OpenedHour", "OpenedDay", "OpenedExcess", "OpenedDayExcess", "OpenedVersusOthers", "OpenedDayVersusOthers",
    "Unanswered", "SentSize", "SentSpread", "ReceivedSize", "ReceivedSpread", "SentVersusReceived",
    "SizeVersusOthers", "SizeExcess", "SentStep", "SentHour", "SentDay", "ReceivedDay", "SentExcess", "SentDayExcess",
    "SentVersusOthers", "SentVersusHost", "ReceivedDayExcess", "MeanDuration", "LongestDuration", "Continued",
    "IsHop", "HopSurprise", "HopAge", "HopSourceHabit", "HopNewSubnets", "HopSourceReached", "HopPathWeight",
    "HopPathHops", "HopPathDepth", "HopPathSources", "PeerAdminClients", "PeerNewInsideHour", "PeerNewInsideDay",
    "PeerFailedInsideDay", "PeerNewInsideExcess",
];

/// The behaviours, in the order of their numbers and of the model's outputs.
#[rustfmt::skip]
pub const BEHAVIOURS: [&str; 13] = [
    "beacon", "long-lived-channel", "peer-to-peer", "dns-tunnel", "server-callback", "scan", "password-guessing",
    "ticket-abuse", "lateral-movement", "staging", "bulk-exfiltration", "slow-exfiltration", "outbound-abuse",
];

/// Names the edges in some runs of bare numbers.
pub fn name_edges<'a>(runs: impl IntoIterator<Item = &'a Vec<f32>>) -> FeatureRows {
    FeatureRows::new(&EDGE_FEATURES, runs.into_iter().flat_map(|run| run.chunks_exact(EDGE_FEATURES.len())))
}

/// A finding's edges. Beside the named rows it writes the bare `pattern`, without which a correlation service of
/// 0.1.0 would skip the finding during a rollout.
pub(crate) mod in_finding {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Fields {
        edges: Option<FeatureRows>,
        #[serde(default)]
        pattern: Vec<f32>,
    }

    pub fn serialize<S: Serializer>(edges: &FeatureRows, serializer: S) -> Result<S::Ok, S::Error> {
        Fields { edges: Some(edges.clone()), pattern: edges.project(&EDGE_FEATURES).concat() }.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<FeatureRows, D::Error> {
        let Fields { edges, pattern } = Fields::deserialize(deserializer)?;
        Ok(edges.unwrap_or_else(|| name_edges([&pattern])))
    }
}

/// A verdict's edges, with the bare `patterns` that a graph service of 0.1.0 needs.
pub(crate) mod in_verdict {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Fields {
        edges: Option<FeatureRows>,
        #[serde(default)]
        patterns: Vec<Vec<f32>>,
    }

    pub fn serialize<S: Serializer>(edges: &FeatureRows, serializer: S) -> Result<S::Ok, S::Error> {
        Fields { edges: Some(edges.clone()), patterns: edges.project(&EDGE_FEATURES) }.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<FeatureRows, D::Error> {
        let Fields { edges, patterns } = Fields::deserialize(deserializer)?;
        Ok(edges.unwrap_or_else(|| name_edges(&patterns)))
    }
}
