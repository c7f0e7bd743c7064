//! The way to a tenant's HTTP input: a Service inside the cluster, and an Ingress if one is asked for.

use serde_json::{Value, json};

use super::{Blueprint, Object, object, pods_of};
use crate::{
    api::{Component, TenantSpec},
    inventory::Kind,
};

pub(super) const PORT: u16 = 8080;

pub(super) fn build(Blueprint { tenant, spec, .. }: &Blueprint) -> Vec<Object> {
    let Some(http) = &spec.ingest.http else { return Vec::new() };
    let name = format!("{}-http", tenant.name_of(Component::Ingest));
    let protocol = if http.tls.is_some() { "https" } else { "http" };
    let service = json!({ "spec": {
        "selector": pods_of(tenant, Component::Ingest),
        "ports": [{ "name": protocol, "port": PORT, "protocol": "TCP", "appProtocol": protocol }],
    }});
    let mut objects = vec![object(tenant, Kind::Service, name.clone(), Some(Component::Ingest), service)];
    if let Some(ingress) = &http.ingress {
        let backend = json!({ "service": { "name": name, "port": { "number": PORT } } });
        let body = json!({ "spec": {
            "ingressClassName": ingress.class_name,
            "tls": [{ "hosts": [ingress.host], "secretName": ingress.tls_secret_name }],
            "rules": [{ "host": ingress.host, "http": { "paths": [{ "path": "/v1", "pathType": "Prefix", "backend": backend }] } }],
        }});
        let mut ingress = object(tenant, Kind::Ingress, name, Some(Component::Ingest), body);
        // Other controllers read the protocol from the Service, and do not limit bodies.
        ingress.manifest["metadata"]["annotations"] = json!({
            "nginx.ingress.kubernetes.io/backend-protocol": protocol.to_uppercase(),
            "nginx.ingress.kubernetes.io/proxy-body-size": "16m",
        });
        objects.push(ingress);
    }
    objects
}

/// For the NetworkPolicy. An ingress controller may run in any namespace or on a node's own network, and every request
/// needs the token, so a published endpoint admits everyone.
pub(super) fn admission(spec: &TenantSpec) -> Option<Value> {
    let neighbours = spec.ingest.http.as_ref()?.ingress.is_none().then(|| json!([{ "podSelector": {} }]));
    Some(json!({ "from": neighbours, "ports": [{ "protocol": "TCP", "port": PORT }] }))
}

/// An Ingress can take over any name that the controller serves, so the chart says under which domains tenants may.
pub fn ingress_mistake(spec: &TenantSpec, domains: &[String]) -> Option<String> {
    let host = &spec.ingest.http.as_ref()?.ingress.as_ref()?.host;
    let allowed = domains.iter().any(|domain| host.ends_with(&format!(".{domain}")));
    (!allowed)
        .then(|| format!("ingest.http.ingress.host: {host} is not under one of the chart's policy.ingressDomains"))
}
