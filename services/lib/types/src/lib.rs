//! The vocabulary that Spoor's services share. Nothing here does input or output.

mod alert;
mod batch;
mod behaviour;
mod correlation;
mod finding;
mod flow;
pub mod inference;
mod ingest;
pub mod malware;
mod name;
mod peer_name;
pub mod question;
pub mod range;
mod secret;
mod settings;
mod signal;
mod status;
mod tactic;
mod text;
mod time;
pub mod truth;
mod verdict;

pub use alert::{AffectedAsset, Alert, Severity, UserOnHost};
pub use batch::{DamagedBatch, FlowBatch};
pub use behaviour::{Behaviour, Stage};
pub use correlation::{
    ApiSettings, Asset, Containment, ContainmentAction, ContainmentMode, CorrelationSettings, Criticality, Feed,
    FeedKind, Format, Framing, Output, OutputKind, Soar,
};
pub use finding::{Evidence, ExampleFlow, Finding, FindingKind, Host, RaisedBy, Reason};
pub use flow::{Count, Flow, Orientation, proto, tcp};
pub use ingest::{
    HttpIngress, HttpInput, IngestSettings, KafkaInput, KafkaSasl, SamplingRate, SaslMechanism, Site, TlsIdentity,
};
pub use name::{by_name, name_of};
pub use peer_name::PeerName;
pub use range::parse_range;
pub use secret::SecretRef;
pub use settings::{DetectionSettings, Sensitivity};
pub use signal::{Lease, Signal, SignalKind};
pub use status::{DetectorStatus, Phase};
pub use text::{printable, unmarked};
pub use time::Time;
pub use verdict::{Judgement, Verdict};
