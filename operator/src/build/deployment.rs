//! One Deployment runs each component.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::{context::BuildContext, digest, metadata, pod};
use crate::api::{Component, INPUTS_ANNOTATION, TEMPLATE_ANNOTATION};

pub fn build(context: &BuildContext, component: Component) -> Deployment {
    let template = pod::template(context, component);
    let mut metadata = metadata::of_component(context.tenant, component);
    metadata.annotations = Some(BTreeMap::from([
        (TEMPLATE_ANNOTATION.into(), digest::of_template(&template, context.spec.resources.of(component))),
        (INPUTS_ANNOTATION.into(), digest::of_inputs(context)),
    ]));
    let spec = DeploymentSpec {
        // The CRD keeps every count far below the limit of an `i32`.
        replicas: replicas(context, component).map(u32::cast_signed),
        revision_history_limit: Some(1),
        strategy: Some(strategy(component)),
        selector: metadata::selector(context.tenant, component),
        template,
        ..Default::default()
    };
    Deployment { metadata, spec: Some(spec), status: None }
}

fn replicas(context: &BuildContext, component: Component) -> Option<u32> {
    if context.spec.paused {
        return Some(0);
    }
    match component {
        Component::Ingest => Some(context.spec.collector.replicas),
        Component::Gpu => context.gpu_replicas,
        Component::Graph | Component::Inference | Component::Correlation => Some(1),
    }
}

fn strategy(component: Component) -> DeploymentStrategy {
    let (max_surge, max_unavailable) = match component {
        // One writer for each volume.
        Component::Graph | Component::Correlation => {
            return DeploymentStrategy { type_: Some("Recreate".into()), rolling_update: None };
        }
        // There may be no spare GPU, and the CPU pod covers the gap.
        Component::Gpu => (0, 1),
        Component::Ingest | Component::Inference => (1, 0),
    };
    let limits = RollingUpdateDeployment {
        max_surge: Some(IntOrString::Int(max_surge)),
        max_unavailable: Some(IntOrString::Int(max_unavailable)),
    };
    DeploymentStrategy { type_: Some("RollingUpdate".into()), rolling_update: Some(limits) }
}
