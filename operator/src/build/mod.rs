//! The objects that a valid tenant should have, as a pure function. There is one file for each kind.

mod context;
mod deployment;
mod digest;
mod ingress;
mod metadata;
mod network_policy;
mod object;
mod open_paths;
mod persistent_volume_claim;
mod pod;
mod pod_disruption_budget;
mod ports;
mod secret;
mod service;
mod settings;

pub use self::{
    context::BuildContext,
    object::Object,
    open_paths::blocked_destinations,
    persistent_volume_claim::uid_suffix,
    secret::{credentials_secret, credentials_secret_name, mandatory_outputs_secret},
    settings::settings_of,
};
use crate::api::Component;

/// Everything but the tenant's Secrets, in the order in which it is applied.
pub fn objects(context: &BuildContext) -> Vec<Object> {
    let mut objects = Vec::new();
    if context.config.network_policy.enabled {
        for component in Component::ESSENTIAL {
            objects.push(Object::NetworkPolicy(network_policy::build(context, component).into()));
        }
    }
    for service in service::build_all(context) {
        objects.push(Object::Service(service.into()));
    }
    if let Some(ingress) = ingress::build(context) {
        objects.push(Object::Ingress(ingress.into()));
    }
    objects.push(Object::PodDisruptionBudget(pod_disruption_budget::build(context.tenant).into()));
    for component in Component::STATEFUL {
        objects.push(Object::PersistentVolumeClaim(persistent_volume_claim::build(context, component).into()));
    }
    for component in Component::ALL {
        if component != Component::Gpu || context.spec.gpu.enabled() {
            objects.push(Object::Deployment(deployment::build(context, component).into()));
        }
    }
    objects
}
