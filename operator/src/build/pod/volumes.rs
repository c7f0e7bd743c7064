//! What a pod mounts: its own credentials, the Secrets that its settings name, its state and the model's weights.

use k8s_openapi::api::core::v1::{
    KeyToPath, PersistentVolumeClaimVolumeSource, ProjectedVolumeSource, SecretProjection, Volume, VolumeMount,
    VolumeProjection,
};
use spoor_process::SECRETS_DIRECTORY;
use spoor_settings::SecretRef;

use crate::{
    api::Component,
    build::{
        context::BuildContext,
        persistent_volume_claim,
        secret::{NATS_AUTHORITY_KEY, credentials_secret_name},
        settings::settings_of,
    },
    identity::{API_TOKENS, AUTHORITY_FILE, GRAPH_IDENTITY_FILE, INFERENCE_IDENTITY_FILE},
    json::secrets_of,
};

pub const CREDENTIALS_DIRECTORY: &str = "/run/spoor/credentials";
pub const STATE_DIRECTORY: &str = "/var/lib/spoor";
pub const MODELS_DIRECTORY: &str = "/models";
/// The owner and the pod's group may read.
const SECRET_FILE_MODE: i32 = 0o440;

/// A key of the tenant's Secret, and the variable that tells a service where it is mounted.
pub struct CredentialFile {
    pub variable: &'static str,
    pub key: String,
}

pub fn credential_files(context: &BuildContext, component: Component) -> Vec<CredentialFile> {
    let mut files = Vec::new();
    if component.uses_nats() {
        files.push(CredentialFile { variable: "SPOOR_NATS_CREDENTIALS", key: format!("{}.creds", component.name()) });
        if context.private_nats_authority {
            files.push(CredentialFile { variable: "SPOOR_NATS_CA", key: NATS_AUTHORITY_KEY.into() });
        }
    }
    if component.uses_model() {
        let identity = if component == Component::Graph { GRAPH_IDENTITY_FILE } else { INFERENCE_IDENTITY_FILE };
        files.push(CredentialFile { variable: "SPOOR_TLS_IDENTITY", key: identity.into() });
        files.push(CredentialFile { variable: "SPOOR_TLS_CA", key: AUTHORITY_FILE.into() });
    }
    files
}

/// Each of the pod's volumes, with its mount in the container.
pub fn build(context: &BuildContext, component: Component) -> Vec<(Volume, VolumeMount)> {
    let mut volumes = vec![projected("credentials", CREDENTIALS_DIRECTORY, own_credentials(context, component))];

    let mut shared_secrets = Vec::new();
    for SecretRef { secret_name, key } in secrets_of(&settings_of(context.spec, component)) {
        let source = projection(&secret_name, &key, format!("{secret_name}/{key}"));
        // While a required value is missing, the kubelet keeps every file as it was, withdrawn tokens included.
        shared_secrets.push(SecretProjection { optional: Some(true), ..source });
    }
    if !shared_secrets.is_empty() {
        volumes.push(projected("secrets", SECRETS_DIRECTORY, shared_secrets));
    }

    if Component::STATEFUL.contains(&component) {
        let claim_name = persistent_volume_claim::name(context, component);
        let source = PersistentVolumeClaimVolumeSource { claim_name, read_only: Some(false) };
        volumes.push(claimed("state", STATE_DIRECTORY, source));
    }
    if component.uses_model()
        && let Some(model) = &context.spec.model
        && let Some(claim_name) = model.claim_name.clone()
    {
        let source = PersistentVolumeClaimVolumeSource { claim_name, read_only: Some(true) };
        volumes.push(claimed("models", MODELS_DIRECTORY, source));
    }
    volumes
}

/// The keys of the tenant's Secret that this service may read.
fn own_credentials(context: &BuildContext, component: Component) -> Vec<SecretProjection> {
    let mut keys: Vec<String> = credential_files(context, component).into_iter().map(|file| file.key).collect();
    if component == Component::Correlation {
        keys.extend(API_TOKENS.map(String::from));
    }
    let secret_name = credentials_secret_name(context.tenant);
    keys.iter().map(|key| projection(&secret_name, key, key.clone())).collect()
}

fn projection(secret_name: &str, key: &str, path: String) -> SecretProjection {
    let item = KeyToPath { key: key.into(), path, mode: None };
    SecretProjection { name: secret_name.into(), items: Some(vec![item]), optional: None }
}

fn projected(name: &str, path: &str, secrets: Vec<SecretProjection>) -> (Volume, VolumeMount) {
    let as_source = |secret| VolumeProjection { secret: Some(secret), ..Default::default() };
    let sources = secrets.into_iter().map(as_source).collect();
    let source = ProjectedVolumeSource { default_mode: Some(SECRET_FILE_MODE), sources: Some(sources) };
    let volume = Volume { name: name.into(), projected: Some(source), ..Default::default() };
    (volume, VolumeMount { name: name.into(), mount_path: path.into(), read_only: Some(true), ..Default::default() })
}

fn claimed(name: &str, path: &str, source: PersistentVolumeClaimVolumeSource) -> (Volume, VolumeMount) {
    let read_only = source.read_only;
    let volume = Volume { name: name.into(), persistent_volume_claim: Some(source), ..Default::default() };
    (volume, VolumeMount { name: name.into(), mount_path: path.into(), read_only, ..Default::default() })
}
