//! Fills in the defaults, and checks what the CRD's rules cannot see: the chart's policy, and other objects.
//!
//! The author of a TenantDetector may have no right to create pods or read Secrets, and must not gain it here.

use std::collections::BTreeMap;

use spoor_settings::SecretRef;

use crate::{
    api::{Component, GpuMode, SHARED_LABEL, ServiceType, StoredTenant, TenantSpec},
    build::{ingress_mistake, secrets_of, settings_of},
    config::Config,
};

/// The other objects that a spec can name, always in its own namespace.
pub trait Surroundings {
    /// `None` unless the Secret is shared and has the key.
    fn secret_digest(&self, namespace: &str, secret: &SecretRef) -> Option<String>;
    fn is_shared_claim(&self, namespace: &str, name: &str) -> bool;
    /// `None` unless the operator made the claim.
    fn claim(&self, namespace: &str, name: &str) -> Option<ClaimState>;
}

pub struct ClaimState {
    pub component: Option<Component>,
    /// The name of its tenant, unless that has been deleted.
    pub owner: Option<String>,
}

#[derive(Debug)]
pub struct Valid {
    pub spec: TenantSpec,
    pub secret_digests: BTreeMap<SecretRef, String>,
}

/// Fails with every mistake, not just the first.
pub fn validate(tenant: &StoredTenant, config: &Config, around: &impl Surroundings) -> Result<Valid, Vec<String>> {
    let layered =
        |layers: &[_]| TenantSpec::layered(layers).map_err(|error| vec![format!("cannot read the spec: {error}")]);
    let defaults = layered(&[&config.tenant_defaults])?;
    let spec = layered(&[&config.tenant_defaults, &tenant.spec])?;
    let namespace = tenant.namespace();
    let mut mistakes = against_policy(&spec, &defaults, config);

    mistakes.extend(spec.correlation.mistakes());
    if spec.gpu.mode == GpuMode::Auto && spec.gpu.min_replicas > spec.gpu.max_replicas {
        mistakes.push(format!("gpu.minReplicas is above gpu.maxReplicas, which is {}", spec.gpu.max_replicas));
    }
    if spec.gpu.mode == GpuMode::Auto && spec.gpu.replicas.is_some() {
        mistakes.push("gpu.replicas needs gpu.mode: External".to_owned());
    }
    if spec.collector.service_type != ServiceType::ClusterIP && spec.collector.allowed_exporters.is_empty() {
        mistakes.push("an exposed collector needs collector.allowedExporters".to_owned());
    }

    let mut secret_digests = BTreeMap::new();
    for secret in Component::ALL.into_iter().flat_map(|component| secrets_of(&settings_of(&spec, component))) {
        match around.secret_digest(namespace, &secret) {
            Some(digest) => drop(secret_digests.insert(secret, digest)),
            None => mistakes.push(format!(
                "this namespace has no Secret {} with the key {} and the label {SHARED_LABEL}=true",
                secret.secret_name, secret.key
            )),
        }
    }
    let models = spec.model.as_ref().and_then(|model| model.claim_name.as_ref());
    if let Some(name) = models.filter(|name| !around.is_shared_claim(namespace, name)) {
        mistakes
            .push(format!("model.claimName: this namespace has no claim {name} with the label {SHARED_LABEL}=true"));
    }
    for component in Component::STATEFUL {
        let Some(name) = &spec.storage.volume(component).existing_claim else { continue };
        let field = format!("storage.{}.existingClaim", component.name());
        match around.claim(namespace, name).filter(|claim| claim.component == Some(component)) {
            None => {
                mistakes.push(format!("{field}: no tenant's {} service has left a claim {name} here", component.name()))
            }
            Some(ClaimState { owner: Some(owner), .. }) if owner != tenant.name() => {
                mistakes.push(format!("{field}: {name} still belongs to the tenant {owner}"));
            }
            Some(_) => {}
        }
    }
    if mistakes.is_empty() { Ok(Valid { spec, secret_digests }) } else { Err(mistakes) }
}

fn against_policy(spec: &TenantSpec, defaults: &TenantSpec, Config { policy, image, .. }: &Config) -> Vec<String> {
    let repositories = |spec: &TenantSpec| [spec.image.repository.clone(), spec.gpu.image.repository.clone()];
    let classes =
        |spec: &TenantSpec| [&spec.scheduling, &spec.gpu.scheduling].map(|each| each.priority_class_name.clone());
    let mut mistakes = Vec::new();
    let mut check = |list: &str, allowed: &[String], of: &dyn Fn(&TenantSpec) -> [Option<String>; 2]| {
        for asked in of(spec).into_iter().flatten() {
            if !allowed.contains(&asked) && !of(defaults).into_iter().flatten().any(|default| default == asked) {
                mistakes.push(format!("{asked} is not among the chart's policy.{list}"));
            }
        }
    };
    check(
        "imageRepositories",
        &[&policy.image_repositories, std::slice::from_ref(&image.repository)].concat(),
        &repositories,
    );
    check("priorityClasses", &policy.priority_classes, &classes);
    mistakes.extend(ingress_mistake(spec, &policy.ingress_domains));
    if spec.storage.buffer_mib > policy.max_buffer_mib.max(defaults.storage.buffer_mib) {
        mistakes
            .push(format!("storage.bufferMiB is above the chart's policy.maxBufferMiB of {}", policy.max_buffer_mib));
    }
    mistakes
}
