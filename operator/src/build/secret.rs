//! One Secret holds a tenant's credentials. Each pod mounts only its own keys of it.

use data_encoding::BASE64;
use serde_json::{Map, json};

use super::{Object, object};
use crate::{api, api::StoredTenant, identity::Credentials, inventory::Kind};

pub(super) const NATS_AUTHORITY_KEY: &str = "nats-ca.pem";

pub fn name(tenant: &StoredTenant) -> String {
    format!("{}-credentials", tenant.name())
}

pub fn build(
    tenant: &StoredTenant,
    generation: u32,
    credentials: &Credentials,
    nats_authority: Option<&str>,
) -> Object {
    let files = credentials.files.iter().map(|(name, content)| (name.as_str(), content.as_str()));
    let files = files.chain(nats_authority.map(|pem| (NATS_AUTHORITY_KEY, pem)));
    let data: Map<_, _> = files.map(|(name, text)| (name.to_owned(), BASE64.encode(text.as_bytes()).into())).collect();
    let mut secret = object(tenant, Kind::Secret, name(tenant), None, json!({ "type": "Opaque", "data": data }));
    secret.manifest["metadata"]["annotations"] = json!({ api::GENERATION_ANNOTATION: generation.to_string() });
    secret
}
