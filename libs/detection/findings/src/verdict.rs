use serde::{Deserialize, Serialize};
use spoor_records::Host;

/// An analyst's answer on a campaign or a review item, on its way from correlation back to the graph service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The id of what was judged. A later verdict with the same id replaces this one.
    pub id: String,
    /// `None` undoes the verdict.
    pub judgement: Option<Judgement>,
    pub hosts: Vec<Host>,
    /// The `pattern` of each finding that was judged.
    pub patterns: Vec<Vec<f32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    TruePositive,
    FalsePositive,
}
