//! One Secret holds a tenant's credentials. Each pod mounts only its own keys of it.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};

use super::{metadata, object::Object};
use crate::{
    api::{GENERATION_ANNOTATION, StoredTenant},
    identity::Credentials,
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
