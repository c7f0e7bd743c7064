//! The way in to a tenant's API and console, and the platform's rule on the way out to its SIEM and feeds.

use serde_json::{Value, json};

use super::{Blueprint, Object, object, pods_of};
use crate::{api::Component, config::Config, identity::API_TOKENS, inventory::Kind};

pub(super) const PORT: u16 = 8480;

pub(super) fn service(Blueprint { tenant, .. }: &Blueprint) -> Object {
    let body = json!({ "spec": {
        "selector": pods_of(tenant, Component::Correlation),
        "ports": [{ "name": "api", "port": PORT, "protocol": "TCP", "appProtocol": "http" }],
    }});
    object(tenant, Kind::Service, tenant.name_of(Component::Correlation), Some(Component::Correlation), body)
}

/// For the NetworkPolicy.
pub(super) fn admission(config: &Config) -> Value {
    let clients: Value =
        config.network_policy.api_clients.iter().cloned().chain([json!({ "podSelector": {} })]).collect();
    json!({ "from": clients, "ports": [{ "protocol": "TCP", "port": PORT }] })
}

pub(super) fn token_keys(component: Component) -> impl Iterator<Item = String> {
    API_TOKENS.into_iter().filter(move |_| component == Component::Correlation).map(str::to_owned)
}

pub(super) fn environment(Blueprint { config, tenant, .. }: &Blueprint, tokens: &str) -> [(&'static str, String); 4] {
    let outbound = json!({
        "allow": config.outbound.allow,
        "deny": config.outbound.deny,
        "controlNamespaces": ["kube-system", config.namespace],
    });
    [
        ("SPOOR_TENANT", tenant.name().to_owned()),
        ("SPOOR_API", format!("{}:{PORT}", config.any_address)),
        ("SPOOR_TOKENS", tokens.to_owned()),
        ("SPOOR_OUTBOUND", outbound.to_string()),
    ]
}
