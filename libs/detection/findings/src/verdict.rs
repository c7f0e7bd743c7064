use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use spoor_records::Host;
use utoipa::ToSchema;

use crate::{Behaviour, Evidence, FeatureRows};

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
    /// Who talked to whom in each row of `edges`, and then in up to [`Self::MAX_JUDGED_EDGES`] in all.
    /// Spoor 0.1.0 did not say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judged: Vec<JudgedEdge>,
    /// What was judged is a review item, so the verdict says nothing of the campaigns that its host is in.
    #[serde(default)]
    pub on_review_item: bool,
}

/// The part of a piece of evidence that limits how far a verdict on it reaches.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JudgedEdge {
    pub behaviour: Behaviour,
    pub client: Host,
    pub server: Host,
    pub server_name: Option<String>,
    pub proto: u8,
    pub port: Option<u16>,
    pub shared_peer: bool,
}

impl From<&Evidence> for JudgedEdge {
    fn from(evidence: &Evidence) -> Self {
        let Evidence { behaviour, client, server, proto, port, shared_peer, .. } = *evidence;
        Self {
            behaviour,
            client,
            server,
            server_name: evidence.server_names.first().cloned(),
            proto,
            port,
            shared_peer,
        }
    }
}

impl Verdict {
    /// A tenant's model learns from this many verdicts, the latest.
    pub const MAX_HELD: usize = 1000;
    /// It learns from this many edges of each.
    pub const MAX_EDGES: usize = 32;
    /// A dismissal covers the destinations of this many.
    pub const MAX_JUDGED_EDGES: usize = 512;

    /// Takes back the verdict with this id.
    pub fn undo(id: String) -> Self {
        Self {
            id,
            judgement: None,
            hosts: Vec::new(),
            edges: FeatureRows::default(),
            judged: Vec::new(),
            on_review_item: false,
        }
    }

    /// Equal for equal verdicts, so that two services can compare theirs without sending them.
    pub fn fingerprint(&self) -> String {
        let mut edges = self.edges.clone();
        edges.truncate(Self::MAX_EDGES);
        let content = serde_json::json!([self.judgement, self.hosts, edges, self.judged, self.on_review_item]);
        format!("{:.16x}", Sha256::digest(content.to_string()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    TruePositive,
    FalsePositive,
}
