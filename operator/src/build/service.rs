use serde_json::json;

use super::{Blueprint, Object, object, pods_of};
use crate::{
    api::{Component, ServiceType},
    inventory::Kind,
};

/// Each takes any flow protocol. The names say only what is customary.
pub(super) const FLOW_PORTS: [(&str, u16); 3] = [("netflow", 2055), ("ipfix", 4739), ("sflow", 6343)];

pub(super) fn build(blueprint: &Blueprint) -> Vec<Object> {
    let inference =
        blueprint.components().filter(|component| matches!(component, Component::Inference | Component::Gpu));
    inference.map(|component| headless(blueprint, component)).chain([collector(blueprint)]).collect()
}

fn collector(Blueprint { config, tenant, spec, .. }: &Blueprint) -> Object {
    let service_type = spec.collector.service_type;
    let (exposed, balanced) = (service_type != ServiceType::ClusterIP, service_type == ServiceType::LoadBalancer);
    let body = json!({ "spec": {
        "type": service_type,
        "selector": pods_of(tenant, Component::Ingest),
        "ports": FLOW_PORTS.map(|(name, port)| json!({ "name": name, "port": port, "protocol": "UDP" })),
        // Templates are told apart by the exporter's address, which a hop through another node would replace.
        "externalTrafficPolicy": exposed.then_some("Local"),
        "loadBalancerSourceRanges": balanced.then_some(&spec.collector.allowed_exporters),
    }});
    let mut service = object(tenant, Kind::Service, tenant.name_of(Component::Ingest), Some(Component::Ingest), body);
    if exposed && !config.collector_annotations.is_empty() {
        service.manifest["metadata"]["annotations"] = json!(config.collector_annotations);
    }
    service
}

/// The graph service balances requests itself, so it needs the address of each pod.
fn headless(Blueprint { tenant, .. }: &Blueprint, component: Component) -> Object {
    let body = json!({ "spec": {
        "clusterIP": "None",
        "selector": pods_of(tenant, component),
        "ports": [{ "name": "grpc", "port": spoor_grpc::PORT, "protocol": "TCP" }],
    }});
    object(tenant, Kind::Service, tenant.name_of(component), Some(component), body)
}
