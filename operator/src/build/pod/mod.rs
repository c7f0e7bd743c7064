//! A pod's template holds its own settings and nothing else, so a change restarts only the services that use it.

mod container;
mod environment;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{
    LocalObjectReference, PodSecurityContext, PodSpec, PodTemplateSpec, SeccompProfile, Toleration,
    TopologySpreadConstraint,
};
use kube::api::ObjectMeta;

use crate::{
    api::{CREDENTIALS_ANNOTATION, Component, StoredTenant, TenantSpec},
    build::{context::BuildContext, digest, metadata},
};

/// The image's user and group, neither of which is root.
const USER: i64 = 65532;

pub fn template(context: &BuildContext, component: Component) -> PodTemplateSpec {
    let credentials = digest::of_credentials(context, component);
    let metadata = ObjectMeta {
        labels: Some(metadata::labels(context.tenant, Some(component))),
        annotations: Some(BTreeMap::from([(CREDENTIALS_ANNOTATION.into(), credentials)])),
        ..Default::default()
    };
    let (volumes, mounts) = volumes::build(context, component).into_iter().unzip();
    let mut pod = PodSpec {
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        termination_grace_period_seconds: Some(60),
        security_context: Some(security_context()),
        image_pull_secrets: pull_secrets(context.spec, component),
        containers: vec![container::build(context, component, mounts)],
        volumes: Some(volumes),
        ..Default::default()
    };
    set_scheduling(&mut pod, context, component);
    PodTemplateSpec { metadata: Some(metadata), spec: Some(pod) }
}

fn security_context() -> PodSecurityContext {
    PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(USER),
        run_as_group: Some(USER),
        fs_group: Some(USER),
        fs_group_change_policy: Some("OnRootMismatch".into()),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
        ..Default::default()
    }
}

fn pull_secrets(spec: &TenantSpec, component: Component) -> Option<Vec<LocalObjectReference>> {
    let mut names: BTreeSet<&String> = spec.image.pull_secrets.iter().collect();
    if component == Component::Gpu {
        names.extend(&spec.gpu.image.pull_secrets);
    }
    if names.is_empty() {
        return None;
    }
    Some(names.into_iter().map(|name| LocalObjectReference { name: name.clone() }).collect())
}

/// What is empty is left out, or the operator would own the field.
fn set_scheduling(pod: &mut PodSpec, context: &BuildContext, component: Component) {
    let spec = context.spec;
    let scheduling = if component == Component::Gpu { &spec.gpu.scheduling } else { &spec.scheduling };
    pod.priority_class_name = scheduling.priority_class_name.clone();
    if !scheduling.node_selector.is_empty() {
        pod.node_selector = Some(scheduling.node_selector.clone());
    }
    if !scheduling.tolerations.is_empty() {
        pod.tolerations = Some(scheduling.tolerations.clone());
    }
    if component == Component::Gpu {
        pod.tolerations.get_or_insert_default().push(Toleration {
            key: Some(spec.gpu.resource_name.clone()),
            operator: Some("Exists".into()),
            effect: Some("NoSchedule".into()),
            ..Default::default()
        });
    }
    if component == Component::Ingest {
        pod.topology_spread_constraints = Some(vec![
            spread_over("kubernetes.io/hostname", context.tenant, component),
            spread_over("topology.kubernetes.io/zone", context.tenant, component),
        ]);
    }
}

fn spread_over(topology_key: &str, tenant: &StoredTenant, component: Component) -> TopologySpreadConstraint {
    TopologySpreadConstraint {
        max_skew: 1,
        topology_key: topology_key.into(),
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(metadata::selector(tenant, component)),
        ..Default::default()
    }
}
