//! One Secret holds a tenant's credentials, and another those of the mandatory outputs. Each pod mounts only its own keys.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use spoor_settings::SecretRef;

use super::{metadata, object::Object};
use crate::{
    api::{GENERATION_ANNOTATION, StoredTenant},
    identity::Credentials,
    mandatory_outputs::{copies_secret_name, copy_of},
};

pub const NATS_AUTHORITY_KEY: &str = "nats-ca.pem";

pub fn credentials_secret_name(tenant: &StoredTenant) -> String {
    format!("{}-credentials", tenant.name())
}

pub fn credentials_secret(
    tenant: &StoredTenant,
    generation: u32,
    credentials: &Credentials,
    nats_authority: Option<&str>,
) -> Object {
    let mut data = BTreeMap::new();
    for (name, content) in &credentials.files {
        data.insert(name.clone(), ByteString(content.clone().into()));
    }
    if let Some(pem) = nats_authority {
        data.insert(NATS_AUTHORITY_KEY.into(), ByteString(pem.into()));
    }
    let mut metadata = metadata::owned(tenant, credentials_secret_name(tenant), None);
    metadata.annotations = Some(BTreeMap::from([(GENERATION_ANNOTATION.into(), generation.to_string())]));
    Object::Secret(Secret { metadata, type_: Some("Opaque".into()), data: Some(data), ..Default::default() }.into())
}

/// Copies of values from the operator's namespace. It is not labelled as shared, so no spec can refer to it.
pub fn mandatory_outputs_secret(tenant: &StoredTenant, originals: BTreeMap<SecretRef, ByteString>) -> Object {
    let data = originals.into_iter().map(|(original, value)| (copy_of(&original, tenant).key, value)).collect();
    let metadata = metadata::owned(tenant, copies_secret_name(tenant), None);
    Object::Secret(Secret { metadata, type_: Some("Opaque".into()), data: Some(data), ..Default::default() }.into())
}
