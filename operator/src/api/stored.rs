//! A TenantDetector as the watch delivers it.

use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use super::{component::Component, spec::TenantDetector, status::TenantStatus};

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

    /// A status that cannot be read counts as none, and is written anew.
    pub fn parsed_status(&self) -> TenantStatus {
        TenantStatus::deserialize(&self.status).unwrap_or_default()
    }

    /// The name of a component's Deployment, Service and policies.
    pub fn name_of(&self, component: Component) -> String {
        format!("{}-{}", self.name(), component.name())
    }
}
