//! A restart that the tenant's author did not cause waits for a turn, unless the tenant is down anyway.

use kube::ResourceExt;

use super::{observed::Observed, operator::Operator, outcome::Upgrade};
use crate::{
    api::{Component, INPUTS_ANNOTATION, StoredTenant, TEMPLATE_ANNOTATION},
    build::Object,
    inventory::Detail,
    mutex::lock,
};

pub fn take_turn(operator: &Operator, tenant: &StoredTenant, objects: &[Object], observed: &Observed) -> Upgrade {
    let outdated = objects.iter().any(|object| is_upgrade(object, observed));
    let essential: Vec<_> =
        Component::ESSENTIAL.into_iter().filter_map(|component| observed.workload(component)).collect();
    let running = essential.iter().all(|workload| workload.ready > 0);
    let rolled_out = essential.iter().all(|workload| workload.rolled_out);

    let mut rollout = lock(&operator.rollout);
    if outdated && running {
        return if rollout.ask(tenant.uid()) { Upgrade::Rolling } else { Upgrade::Waiting };
    }
    if !outdated && rolled_out {
        rollout.finish(tenant.uid());
    }
    if rollout.has_turn(tenant.uid()) { Upgrade::Rolling } else { Upgrade::Done }
}

/// Whether applying this would restart pods for a reason other than the tenant's own spec or Secrets.
fn is_upgrade(object: &Object, observed: &Observed) -> bool {
    let Object::Deployment(deployment) = object else { return false };
    let Some(Detail::Deployment(existing)) = observed.detail(object.kind(), object.name()) else { return false };
    let annotations = deployment.annotations();
    let same_template = annotations.get(TEMPLATE_ANNOTATION) == Some(&existing.template_digest);
    let same_inputs = annotations.get(INPUTS_ANNOTATION) == Some(&existing.inputs_digest);
    same_inputs && !same_template
}
