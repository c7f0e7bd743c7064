use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use spoor_records::Host;
use utoipa::ToSchema;

use crate::FeatureRows;

/// An analyst's answer on a campaign or a review item, on its way from correlation back to the graph service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The id of what was judged. A later verdict with the same id replaces this one.
    pub id: String,
    /// `None` undoes the verdict.
    pub judgement: Option<Judgement>,
    pub hosts: Vec<Host>,
    /// The first edges of the findings that were judged, up to [`Self::MAX_EDGES`].
    #[serde(flatten, with = "crate::format_1::in_verdict")]
    pub edges: FeatureRows,
}

impl Verdict {
    /// A tenant's model learns from this many verdicts, the latest.
    pub const MAX_HELD: usize = 1000;
    /// It learns from this many edges of each.
    pub const MAX_EDGES: usize = 32;

    /// Takes back the verdict with this id.
    pub fn undo(id: String) -> Self {
        Self { id, judgement: None, hosts: Vec::new(), edges: FeatureRows::default() }
    }

    /// Equal for equal verdicts, so that two services can compare theirs without sending them.
    pub fn fingerprint(&self) -> String {
        let mut edges = self.edges.clone();
        edges.truncate(Self::MAX_EDGES);
        let content = serde_json::json!([self.judgement, self.hosts, edges]);
        format!("{:.16x}", Sha256::digest(content.to_string()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    TruePositive,
    FalsePositive,
}
