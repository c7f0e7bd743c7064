//! The vocabulary that Spoor's services share. Nothing here does input or output.

mod alert;
mod behaviour;
mod finding;
mod flow;
pub mod inference;
mod secret;
mod settings;
mod status;
mod time;
mod verdict;

pub use alert::{Alert, Severity};
pub use behaviour::{Behaviour, Stage};
pub use finding::{Evidence, ExampleFlow, Finding, FindingKind, Host, RaisedBy, Reason};
pub use flow::{Count, Flow, Orientation, proto, tcp};
pub use secret::SecretRef;
pub use settings::{DetectionSettings, Sensitivity};
pub use status::{DetectorStatus, Phase};
pub use time::Time;
pub use verdict::{Judgement, Verdict};
