//! A pod's template holds its own settings and nothing else, so a change restarts only the services that use it.

use std::collections::{BTreeMap, BTreeSet};

use data_encoding::HEXLOWER;
use serde::Deserialize;
use serde_json::{Value, json};
use spoor_process::{MONITOR_PORT, SECRETS_DIRECTORY};
use spoor_settings::SecretRef;

use super::{Blueprint, Object, analysts, claim, labels, object, pods_of, secret, service::FLOW_PORTS, without_nulls};
use crate::{
    api,
    api::{Component, GpuBackend, TenantSpec},
    inventory::Kind,
};

const CREDENTIALS_DIRECTORY: &str = "/run/spoor/credentials";
const STATE_DIRECTORY: &str = "/var/lib/spoor";
const MODELS_DIRECTORY: &str = "/models";
const USER: u32 = 65532;

/// The section of the spec that a service reads.
pub fn settings_of(spec: &TenantSpec, component: Component) -> Value {
    without_nulls(match component {
        Component::Ingest => json!(spec.ingest),
        Component::Graph => json!(spec.detection),
        Component::Correlation => json!(spec.correlation),
        Component::Inference | Component::Gpu => Value::Null,
    })
}

/// The Secret references anywhere in some settings.
pub fn secrets_of(settings: &Value) -> BTreeSet<SecretRef> {
    match settings {
        Value::Array(items) => items.iter().flat_map(secrets_of).collect(),
        Value::Object(fields) => SecretRef::deserialize(settings)
            .map_or_else(|_| fields.values().flat_map(secrets_of).collect(), |secret| BTreeSet::from([secret])),
        _ => BTreeSet::new(),
    }
}

pub(super) fn build(blueprint: &Blueprint, component: Component) -> Object {
    let Blueprint { tenant, spec, .. } = blueprint;
    let replicas = match component {
        _ if spec.paused => Some(0),
        Component::Ingest => Some(spec.collector.replicas),
        Component::Gpu => blueprint.gpu_replicas,
        _ => Some(1),
    };
    let rolling = |surge: u32| json!({ "type": "RollingUpdate", "rollingUpdate": { "maxSurge": surge, "maxUnavailable": 1 - surge } });
    let strategy = match component {
        // One writer for each volume.
        Component::Graph | Component::Correlation => json!({ "type": "Recreate" }),
        // There may be no spare GPU, and the CPU pod covers the gap.
        Component::Gpu => rolling(0),
        Component::Ingest | Component::Inference => rolling(1),
    };
    let template = without_nulls(template(blueprint, component));
    let annotations = json!({
        api::TEMPLATE_ANNOTATION: digest(&template),
        api::INPUTS_ANNOTATION: digest(&json!([tenant.spec, blueprint.secret_digests.values().collect::<Vec<_>>(), blueprint.keys_fingerprint])),
    });
    let body = json!({ "spec": {
        "replicas": replicas,
        "revisionHistoryLimit": 1,
        "strategy": strategy,
        "selector": { "matchLabels": pods_of(tenant, component) },
        "template": template,
    }});
    let mut deployment = object(tenant, Kind::Deployment, tenant.name_of(component), Some(component), body);
    deployment.manifest["metadata"]["annotations"] = annotations;
    deployment
}

fn template(blueprint: &Blueprint, component: Component) -> Value {
    let Blueprint { tenant, spec, .. } = blueprint;
    let gpu = component == Component::Gpu;
    let scheduling = if gpu { &spec.gpu.scheduling } else { &spec.scheduling };
    let gpu_taint = gpu.then(|| json!({ "key": spec.gpu.resource_name, "operator": "Exists", "effect": "NoSchedule" }));
    let tolerations: Vec<Value> = scheduling.tolerations.iter().map(|each| json!(each)).chain(gpu_taint).collect();
    let pull_secrets = spec.image.pull_secrets.iter().chain(spec.gpu.image.pull_secrets.iter().filter(|_| gpu));
    let pull_secrets: Vec<Value> =
        pull_secrets.collect::<BTreeSet<_>>().into_iter().map(|name| json!({ "name": name })).collect();
    let spread = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map(|key| {
        let pods = json!({ "matchLabels": pods_of(tenant, component) });
        json!({ "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": pods })
    });
    let secrets = secrets_of(&settings_of(spec, component));
    let secret_digests: Vec<_> = secrets.iter().map(|secret| blueprint.secret_digests.get(secret)).collect();
    let mounts = mounts(blueprint, component, &secrets);
    json!({
        "metadata": {
            "labels": labels(tenant, Some(component)),
            // Certificates are read afresh for each connection. What is read once is named here, to force a restart.
            "annotations": { "spoor.dev/credentials": digest(&json!([blueprint.keys_fingerprint, secret_digests])) },
        },
        "spec": {
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 60,
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER,
                "fsGroup": USER, "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": { "type": "RuntimeDefault" },
            },
            "nodeSelector": (!scheduling.node_selector.is_empty()).then_some(&scheduling.node_selector),
            "tolerations": (!tolerations.is_empty()).then_some(tolerations),
            "priorityClassName": scheduling.priority_class_name,
            "imagePullSecrets": (!pull_secrets.is_empty()).then_some(pull_secrets),
            "topologySpreadConstraints": (component == Component::Ingest).then_some(spread),
            "containers": [container(blueprint, component, &mounts)],
            "volumes": mounts.iter().map(|mount| json!({ "name": mount.name, mount.source.0: mount.source.1 })).collect::<Value>(),
        },
    })
}

fn image(Blueprint { config, spec, .. }: &Blueprint, component: Component) -> String {
    let own = (component == Component::Gpu).then_some(&spec.gpu.image);
    let images = [own, Some(&spec.image)];
    let repository = images.iter().flatten().find_map(|image| image.repository.as_ref());
    let tag = images.iter().flatten().find_map(|image| image.tag.as_ref()).unwrap_or(&config.image.tag);
    // A digest pins one image, and its variant would be another.
    let inherited = own.is_some_and(|own| own.repository.is_none() && own.tag.is_none()) && !tag.contains('@');
    let variant = if inherited && spec.gpu.backend == GpuBackend::Cuda { "-cuda" } else { "" };
    format!("{}:{tag}{variant}", repository.unwrap_or(&config.image.repository))
}

fn container(blueprint: &Blueprint, component: Component, mounts: &[Mount]) -> Value {
    let Blueprint { config, spec, .. } = blueprint;
    let gpu = component == Component::Gpu;
    let mut resources = json!(spec.resources.of(component));
    if gpu {
        resources["limits"][&spec.gpu.resource_name] = "1".into();
    }
    let port =
        |name: &str, port: u16, protocol: &str| json!({ "name": name, "containerPort": port, "protocol": protocol });
    let mut ports = vec![port("monitor", MONITOR_PORT, "TCP")];
    match component {
        Component::Ingest => ports.extend(FLOW_PORTS.map(|(name, number)| port(name, number, "UDP"))),
        Component::Inference | Component::Gpu => ports.push(port("grpc", spoor_grpc::PORT, "TCP")),
        Component::Correlation => ports.push(port("api", analysts::PORT, "TCP")),
        Component::Graph => {}
    }
    let probe = |path: &str, period: u32, failures: u32| {
        let get = json!({ "path": path, "port": "monitor" });
        json!({ "httpGet": get, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures })
    };
    let service = if gpu { Component::Inference } else { component }.name();
    // The kubelet expands `$(NAME)` in a value, and `$$` is how a dollar sign stays one.
    let variable = |(name, value): (&str, String)| json!({ "name": name, "value": value.replace('$', "$$") });
    json!({
        "name": service,
        "image": image(blueprint, component),
        "imagePullPolicy": config.image.pull_policy,
        "command": ["spoor", "serve", service],
        "env": environment(blueprint, component).into_iter().map(variable).collect::<Value>(),
        "ports": ports,
        "resources": resources,
        "startupProbe": probe("/readyz", 1, 600),
        "readinessProbe": probe("/readyz", 10, 3),
        "livenessProbe": probe("/healthz", 20, 3),
        // Datagrams keep coming until every node has heard that the pod is leaving.
        "lifecycle": (component == Component::Ingest).then(|| json!({ "preStop": { "sleep": { "seconds": 3 } } })),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] },
        },
        "volumeMounts": mounts.iter().map(|mount| {
            json!({ "name": mount.name, "mountPath": mount.path, "readOnly": mount.path != STATE_DIRECTORY })
        }).collect::<Value>(),
    })
}

fn environment(blueprint: &Blueprint, component: Component) -> BTreeMap<&'static str, String> {
    let Blueprint { config, tenant, spec, .. } = blueprint;
    let mut variables = BTreeMap::from([
        ("SPOOR_MONITOR", format!("{}:{MONITOR_PORT}", config.any_address)),
        ("SPOOR_LOG_LEVEL", format!("{:?}", spec.log_level).to_lowercase()),
    ]);
    let files = credential_files(blueprint, component).into_iter();
    variables.extend(files.map(|(variable, key)| (variable, format!("{CREDENTIALS_DIRECTORY}/{key}"))));
    if let settings @ Value::Object(_) = settings_of(spec, component) {
        variables.insert("SPOOR_SETTINGS", settings.to_string());
    }
    if uses_nats(component) {
        variables.insert("SPOOR_NATS_URL", config.nats.url.clone());
    }
    if Component::STATEFUL.contains(&component) {
        variables.insert("SPOOR_STATE", STATE_DIRECTORY.to_owned());
    }
    if let (true, Some(model)) = (uses_model(component), &spec.model) {
        let hash = model.digest.trim_start_matches("sha256:");
        variables.insert("SPOOR_MODEL", format!("{MODELS_DIRECTORY}/{hash}.safetensors"));
        variables.insert("SPOOR_MODEL_DIGEST", model.digest.clone());
    }
    if !config.tracing.endpoint.is_empty() {
        variables.extend([
            ("OTEL_EXPORTER_OTLP_ENDPOINT", config.tracing.endpoint.clone()),
            ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio".to_owned()),
            ("OTEL_TRACES_SAMPLER_ARG", config.tracing.sample_ratio.to_string()),
            ("OTEL_RESOURCE_ATTRIBUTES", format!("service.namespace={}/{}", tenant.namespace(), tenant.name())),
        ]);
    }
    // The final dot spares each lookup a walk through the search domains.
    let address = |component| {
        format!(
            "{}.{}.svc.{}.:{}",
            tenant.name_of(component),
            tenant.namespace(),
            config.cluster_domain,
            spoor_grpc::PORT
        )
    };
    match component {
        // Both are always named, so that enabling GPU pods does not restart the graph service.
        Component::Graph => variables.extend([
            ("SPOOR_INFERENCE", address(Component::Inference)),
            ("SPOOR_INFERENCE_GPU", address(Component::Gpu)),
        ]),
        Component::Inference | Component::Gpu => {
            let cuda = component == Component::Gpu && spec.gpu.backend == GpuBackend::Cuda;
            let backend = if cuda { "cuda" } else { "cpu" }.to_owned();
            variables.extend([
                ("SPOOR_LISTEN", format!("{}:{}", config.any_address, spoor_grpc::PORT)),
                ("SPOOR_BACKEND", backend),
            ]);
            variables.extend((spec.bf16 && !cuda).then(|| ("SPOOR_BF16", "true".to_owned())));
        }
        Component::Correlation => variables.extend(analysts::environment(blueprint, CREDENTIALS_DIRECTORY)),
        Component::Ingest => {}
    }
    variables
}

fn uses_nats(component: Component) -> bool {
    !matches!(component, Component::Inference | Component::Gpu)
}

fn uses_model(component: Component) -> bool {
    !matches!(component, Component::Ingest | Component::Correlation)
}

/// The keys of the tenant's Secret that a service may read, each with the variable that names it.
fn credential_files(blueprint: &Blueprint, component: Component) -> Vec<(&'static str, String)> {
    let mut files = Vec::new();
    if uses_nats(component) {
        files.push(("SPOOR_NATS_CREDENTIALS", format!("{}.creds", component.name())));
        files
            .extend(blueprint.private_nats_authority.then(|| ("SPOOR_NATS_CA", secret::NATS_AUTHORITY_KEY.to_owned())));
    }
    if uses_model(component) {
        let identity = if component == Component::Graph { "graph.pem" } else { "inference.pem" };
        files.extend([("SPOOR_TLS_IDENTITY", identity.to_owned()), ("SPOOR_TLS_CA", "ca.pem".to_owned())]);
    }
    files
}

struct Mount {
    name: String,
    path: String,
    /// The volume's type and its settings.
    source: (&'static str, Value),
}

fn mounts(blueprint: &Blueprint, component: Component, secrets: &BTreeSet<SecretRef>) -> Vec<Mount> {
    let mount = |name: &str, path: &str, source| Mount { name: name.to_owned(), path: path.to_owned(), source };
    let claim = |name: &str, read_only| ("persistentVolumeClaim", json!({ "claimName": name, "readOnly": read_only }));
    let projection = |name: &str, key: &str, path: &str| json!({ "secret": { "name": name, "items": [{ "key": key, "path": path }] } });
    let projected = |sources: Vec<Value>| ("projected", json!({ "defaultMode": 0o440, "sources": sources }));

    let own = secret::name(blueprint.tenant);
    let keys =
        credential_files(blueprint, component).into_iter().map(|(_, key)| key).chain(analysts::token_keys(component));
    let own = keys.map(|key| projection(&own, &key, &key)).collect();
    let mut mounts = vec![mount("credentials", CREDENTIALS_DIRECTORY, projected(own))];
    if !secrets.is_empty() {
        let shared =
            |SecretRef { secret_name, key }: &SecretRef| projection(secret_name, key, &format!("{secret_name}/{key}"));
        mounts.push(mount("secrets", SECRETS_DIRECTORY, projected(secrets.iter().map(shared).collect())));
    }
    if Component::STATEFUL.contains(&component) {
        mounts.push(mount("state", STATE_DIRECTORY, claim(&claim::name(blueprint, component), false)));
    }
    let models = blueprint.spec.model.as_ref().and_then(|model| model.claim_name.as_ref());
    mounts.extend(
        models.filter(|_| uses_model(component)).map(|name| mount("models", MODELS_DIRECTORY, claim(name, true))),
    );
    mounts
}

/// The same in every version of the operator, since it is stored.
fn digest(value: &Value) -> String {
    HEXLOWER.encode(&ring::digest::digest(&ring::digest::SHA256, value.to_string().as_bytes()).as_ref()[..8])
}
