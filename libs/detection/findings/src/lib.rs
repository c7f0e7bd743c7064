//! What a detector and its correlator say to each other: findings one way, and verdicts and questions the other.

mod behaviour;
mod finding;
pub mod question;
mod status;
mod tactic;
mod verdict;

pub use behaviour::{Behaviour, Stage};
pub use finding::{Evidence, ExampleFlow, Finding, FindingKind, RaisedBy, Reason};
pub use status::{DetectorStatus, Phase};
pub use verdict::{Judgement, Verdict};
