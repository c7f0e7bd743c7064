//! Each service may use the paths that it needs, in both directions, and no other.

use serde_json::{Value, json};
use spoor_process::MONITOR_PORT;

use super::{Blueprint, Object, object, pods_of, service::FLOW_PORTS};
use crate::{
    api,
    api::{Component, EgressSource},
    inventory::Kind,
};

pub(super) fn build(blueprint: &Blueprint) -> Vec<Object> {
    let enabled = blueprint.config.network_policy.enabled;
    Component::ESSENTIAL.into_iter().filter(|_| enabled).map(|component| policy(blueprint, component)).collect()
}

fn policy(Blueprint { config, tenant, spec, .. }: &Blueprint, component: Component) -> Object {
    let tcp = |port: u16| json!([{ "protocol": "TCP", "port": port }]);
    let range = |cidr: &ipnet::IpNet| json!({ "ipBlock": { "cidr": cidr.trunc() } });
    let outside = |source| {
        let rules = spec.egress.iter().filter(move |rule| rule.from == source);
        rules.map(|rule| json!({ "to": [range(&rule.cidr)], "ports": tcp(rule.port) }))
    };
    let pods = |component| json!({ "matchLabels": pods_of(tenant, component) });
    let inference_pods = json!({
        "matchLabels": { api::TENANT_UID_LABEL: tenant.uid() },
        "matchExpressions": [{
            "key": api::COMPONENT_LABEL, "operator": "In", "values": [Component::Inference.name(), Component::Gpu.name()],
        }],
    });

    let mut selector = pods(component);
    let mut ingress = vec![json!({ "from": config.network_policy.monitors, "ports": tcp(MONITOR_PORT) })];
    let mut egress = config.network_policy.egress.clone();
    if component != Component::Inference {
        egress.extend(config.network_policy.nats.iter().cloned());
    }
    match component {
        Component::Ingest => {
            let exporters = spec.collector.allowed_exporters.iter().map(range);
            let senders: Vec<Value> = exporters.chain([json!({ "podSelector": {} })]).collect();
            let ports = FLOW_PORTS.map(|(_, port)| json!({ "protocol": "UDP", "port": port }));
            ingress.push(json!({ "from": senders, "ports": ports }));
            ingress.extend(super::http_input::admission(spec));
            egress.extend(outside(EgressSource::Ingest));
        }
        Component::Graph => {
            egress.push(json!({ "to": [{ "podSelector": inference_pods }], "ports": tcp(spoor_grpc::PORT) }))
        }
        Component::Inference | Component::Gpu => {
            selector = inference_pods;
            ingress
                .push(json!({ "from": [{ "podSelector": pods(Component::Graph) }], "ports": tcp(spoor_grpc::PORT) }));
        }
        Component::Correlation => {
            ingress.push(super::analysts::admission(config));
            egress.extend(outside(EgressSource::Correlation));
        }
    }
    let body = json!({ "spec": {
        "podSelector": selector, "policyTypes": ["Ingress", "Egress"], "ingress": ingress, "egress": egress,
    }});
    object(tenant, Kind::NetworkPolicy, tenant.name_of(component), Some(component), body)
}
