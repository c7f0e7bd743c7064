//! The `TenantDetector` resource, and the labels on what it owns.

mod spec;
mod status;

use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

pub use self::{spec::*, status::*};

/// Holds the name of the tenant.
pub const TENANT_LABEL: &str = "spoor.dev/tenant";
/// Holds the tenant's UID, which a later tenant of the same name does not share.
pub const TENANT_UID_LABEL: &str = "spoor.dev/tenant-uid";
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
/// Its owner sets this to `"true"` on a Secret or a volume claim that TenantDetectors may refer to.
pub const SHARED_LABEL: &str = "spoor.dev/shared";
/// A digest of a Deployment's pod template.
pub const TEMPLATE_ANNOTATION: &str = "spoor.dev/template";
/// A digest of what the tenant's author controls. A template that changes while this does not is an upgrade.
pub const INPUTS_ANNOTATION: &str = "spoor.dev/inputs";
/// The `credentialGeneration` that a tenant's Secret was issued for.
pub const GENERATION_ANNOTATION: &str = "spoor.dev/credential-generation";

/// A TenantDetector as it is stored. Any spec decodes as this, so that one bad tenant cannot break the watch, and what
/// its author left out can still be told from what they set.
#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = TenantDetector)]
pub struct StoredTenant {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

impl StoredTenant {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    /// The name of a component's Deployment, Service and policies.
    pub fn name_of(&self, component: Component) -> String {
        format!("{}-{}", self.name(), component.name())
    }
}

/// One of a tenant's Deployments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Component {
    Ingest,
    Graph,
    Inference,
    Gpu,
    Correlation,
}

impl Component {
    pub const ALL: [Self; 5] = [Self::Ingest, Self::Graph, Self::Inference, Self::Gpu, Self::Correlation];
    /// A tenant detects without GPU pods, and not without any of these.
    pub const ESSENTIAL: [Self; 4] = [Self::Ingest, Self::Graph, Self::Inference, Self::Correlation];
    pub const STATEFUL: [Self; 2] = [Self::Graph, Self::Correlation];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Graph => "graph",
            Self::Inference => "inference",
            Self::Gpu => "inference-gpu",
            Self::Correlation => "correlation",
        }
    }
}
