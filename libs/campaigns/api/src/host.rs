//! What is known of a host.

use serde::{Deserialize, Serialize};
use spoor_alerts::{AffectedAsset, Signal};
use spoor_findings::question::HostView;
use utoipa::{IntoParams, ToSchema};

use crate::QueueItem;

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SiteQuery {
    #[param(default = 0)]
    pub site: Option<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HostDetail {
    #[serde(flatten)]
    pub record: HostRecord,
    #[serde(flatten)]
    pub graph: GraphView,
}

/// What the campaign database holds of a host.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HostRecord {
    pub asset: AffectedAsset,
    pub campaigns: Vec<QueueItem>,
    pub users: Vec<String>,
    pub signals: Vec<Signal>,
}

/// What the graph said of a host.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum GraphView {
    Failed {
        /// Why the graph did not answer.
        problem: String,
    },
    Answered {
        /// Habits and contacts. Null for a host that the graph does not know.
        #[schema(required)]
        graph: Option<HostView>,
    },
}
