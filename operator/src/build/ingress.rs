//! Publishes a tenant's HTTP input through an ingress controller.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::{
    HTTPIngressPath, HTTPIngressRuleValue, Ingress, IngressBackend, IngressRule, IngressServiceBackend, IngressSpec,
    IngressTLS, ServiceBackendPort,
};

use super::{context::BuildContext, metadata, ports, service};
use crate::api::Component;

/// `None` unless the spec asks for one.
pub fn build(context: &BuildContext) -> Option<Ingress> {
    let http = context.spec.ingest.http.as_ref()?;
    let settings = http.ingress.as_ref()?;
    let name = service::http_input_name(context.tenant);

    let mut metadata = metadata::owned(context.tenant, name.clone(), Some(Component::Ingest));
    // Other controllers read the protocol from the Service, and do not limit bodies.
    metadata.annotations = Some(BTreeMap::from([
        ("nginx.ingress.kubernetes.io/backend-protocol".into(), service::http_input_scheme(http).to_uppercase()),
        ("nginx.ingress.kubernetes.io/proxy-body-size".into(), "16m".into()),
    ]));

    let port = ServiceBackendPort { number: Some(ports::HTTP_INPUT.into()), name: None };
    let backend = IngressBackend { service: Some(IngressServiceBackend { name, port: Some(port) }), resource: None };
    let path = HTTPIngressPath { path: Some("/v1".into()), path_type: "Prefix".into(), backend };
    let rule =
        IngressRule { host: Some(settings.host.clone()), http: Some(HTTPIngressRuleValue { paths: vec![path] }) };
    let tls = IngressTLS { hosts: Some(vec![settings.host.clone()]), secret_name: settings.tls_secret_name.clone() };
    let spec = IngressSpec {
        ingress_class_name: settings.class_name.clone(),
        tls: Some(vec![tls]),
        rules: Some(vec![rule]),
        default_backend: None,
    };
    Some(Ingress { metadata, spec: Some(spec), status: None })
}
