//! The kinds of object that a tenant owns.

use k8s_openapi::api::{apps::v1 as apps, core::v1 as core, networking::v1 as networking, policy::v1 as policy};
use kube::api::ApiResource;

/// In the order in which they are applied: nothing runs before its policies and credentials exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Secret,
    NetworkPolicy,
    Service,
    Ingress,
    PodDisruptionBudget,
    PersistentVolumeClaim,
    Deployment,
    /// Watched, never written.
    Pod,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Secret,
        Self::NetworkPolicy,
        Self::Service,
        Self::Ingress,
        Self::PodDisruptionBudget,
        Self::PersistentVolumeClaim,
        Self::Deployment,
        Self::Pod,
    ];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Secret => ApiResource::erase::<core::Secret>(&()),
            Self::NetworkPolicy => ApiResource::erase::<networking::NetworkPolicy>(&()),
            Self::Service => ApiResource::erase::<core::Service>(&()),
            Self::Ingress => ApiResource::erase::<networking::Ingress>(&()),
            Self::PodDisruptionBudget => ApiResource::erase::<policy::PodDisruptionBudget>(&()),
            Self::PersistentVolumeClaim => ApiResource::erase::<core::PersistentVolumeClaim>(&()),
            Self::Deployment => ApiResource::erase::<apps::Deployment>(&()),
            Self::Pod => ApiResource::erase::<core::Pod>(&()),
        }
    }
}
