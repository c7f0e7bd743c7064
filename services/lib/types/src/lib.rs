//! The vocabulary that Spoor's services share. Nothing here does input or output.

mod alert;
mod batch;
mod behaviour;
mod finding;
mod flow;
pub mod inference;
mod ingest;
mod peer_name;
mod secret;
mod settings;
mod status;
mod time;
pub mod truth;
mod verdict;

pub use alert::{Alert, Severity};
pub use batch::{DamagedBatch, FlowBatch};
pub use behaviour::{Behaviour, Stage};
pub use finding::{Evidence, ExampleFlow, Finding, FindingKind, Host, RaisedBy, Reason};
pub use flow::{Count, Flow, Orientation, proto, tcp};
pub use ingest::{
    HttpIngress, HttpInput, IngestSettings, KafkaInput, KafkaSasl, SamplingRate, SaslMechanism, Site, TlsIdentity,
};
pub use peer_name::PeerName;
pub use secret::SecretRef;
pub use settings::{DetectionSettings, Sensitivity};
pub use status::{DetectorStatus, Phase};
pub use time::Time;
pub use verdict::{Judgement, Verdict};
