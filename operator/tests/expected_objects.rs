//! What the operator builds for some rich tenants, against what lies in `fixtures/expected`.
//!
//! A difference restarts tenants' pods or changes who owns a field. When that is intended, copy the file that the
//! failing test names over the expected one.
#![cfg(test)]

use std::{collections::BTreeMap, fs, path::Path};

use data_encoding::{BASE64URL_NOPAD, HEXLOWER};
use serde_json::{Value, json};
use spoor_bus::layout::Quota;
use spoor_operator::{
    api::{Component, StoredTenant},
    build::{self, BuildContext},
    config::Config,
    identity::{Seed, TenantKeys, Validity, jwt},
    nats::Trust,
    reconcile::validate::{ClaimState, ReferencedObjects, validate},
};
use spoor_settings::SecretRef;

const ROOT: [u8; 32] = [7; 32];
const VALIDITY: Validity = Validity { issued: 1_800_000_000, expires: 1_800_003_600 };

/// A namespace in which everything is shared, and a deleted tenant has left the claims `left-SERVICE`.
struct Namespace;

impl ReferencedObjects for Namespace {
    fn secret_digest(&self, _: &str, secret: &SecretRef) -> Option<String> {
        Some(format!("digest of {}/{}", secret.secret_name, secret.key))
    }

    fn is_shared_claim(&self, _: &str, _: &str) -> bool {
        true
    }

    fn claim(&self, _: &str, name: &str) -> Option<ClaimState> {
        let component = Component::STATEFUL.into_iter().find(|component| name == format!("left-{}", component.name()));
        Some(ClaimState { component, owner: None })
    }
}

struct Case {
    tenant: &'static str,
    /// Replaces sections of `fixtures/config.json`.
    chart: Value,
    nats_authority: Option<&'static str>,
    gpu_replicas: Option<u32>,
}

impl Case {
    fn objects(&self) -> Vec<Value> {
        let mut config: Value = serde_json::from_str(&fixture("config.json")).unwrap();
        for (section, value) in self.chart.as_object().unwrap() {
            config[section] = value.clone();
        }
        let config = Config::parse(&config.to_string()).unwrap();
        let tenant: Value = serde_saphyr::from_str(&fixture(&format!("tenants/{}.yaml", self.tenant))).unwrap();
        let tenant: StoredTenant = serde_json::from_value(tenant).unwrap();
        let valid = validate(&tenant, &config, &Namespace).unwrap();
        let generation = valid.spec.credential_generation;
        let keys = TenantKeys::new(&Seed::new(ROOT), tenant.uid(), generation);

        let credentials = keys.credentials(VALIDITY).unwrap();
        let mut secret = json!(build::credentials_secret(&tenant, generation, &credentials, self.nats_authority));
        for value in secret["data"].as_object_mut().unwrap().values_mut() {
            *value = digest(value.as_str().unwrap()).into();
        }
        let context = BuildContext {
            config: &config,
            tenant: &tenant,
            spec: &valid.spec,
            secret_digests: &valid.secret_digests,
            keys_fingerprint: &keys.fingerprint(),
            private_nats_authority: self.nats_authority.is_some(),
            gpu_replicas: self.gpu_replicas,
        };
        let objects = build::objects(&context);
        assert!(objects.is_sorted_by_key(|object| object.kind()), "the objects are not in the order of their kinds");
        let mut manifests = vec![secret];
        manifests.extend(objects.iter().map(|object| json!(object)));
        manifests
    }

    fn check(&self) {
        compare(self.tenant, &self.objects());
    }
}

fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

/// Stands for a key or a certificate, so that the fixtures hold none.
fn digest(text: &str) -> String {
    HEXLOWER.encode(&ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()[..8])
}

fn compare(name: &str, objects: &[Value]) {
    let written = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.jsonl"));
    let lines: Vec<String> = objects.iter().map(Value::to_string).collect();
    fs::write(&written, lines.join("\n") + "\n").unwrap();

    let expected = fixture(&format!("expected/{name}.jsonl"));
    let expected: Vec<Value> = expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (expected, mut actual) = (fields_of(&expected), fields_of(objects));
    let mut differences = Vec::new();
    for (path, value) in expected {
        match actual.remove(&path) {
            Some(found) if found == value => {}
            Some(found) => differences.push(format!("{path} was {value}, and is {found}")),
            None => differences.push(format!("{path} is gone")),
        }
    }
    differences.extend(actual.keys().map(|path| format!("{path} is new")));
    assert!(differences.is_empty(), "{}\nThe objects are in {}", differences.join("\n"), written.display());
}

/// Every value by its path. An empty list or map is a value, since it is not the same as none.
fn fields_of(objects: &[Value]) -> BTreeMap<String, Value> {
    let mut fields = BTreeMap::new();
    let mut pending: Vec<(String, &Value)> = Vec::new();
    for object in objects {
        pending.push((format!("{} {} ", object["kind"], object["metadata"]["name"]), object));
    }
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(map) if !map.is_empty() => {
                pending.extend(map.iter().map(|(key, value)| (format!("{path}.{key}"), value)));
            }
            Value::Array(items) if !items.is_empty() => {
                pending.extend(items.iter().enumerate().map(|(index, item)| (format!("{path}[{index}]"), item)));
            }
            // A quantity is a number or a string, and the API server stores the string.
            Value::Number(number) if path.contains(".containers[0].resources.") => {
                fields.insert(path, number.to_string().into());
            }
            _ => assert!(fields.insert(path, value.clone()).is_none(), "two objects have one name"),
        }
    }
    fields
}

#[test]
fn a_plain_tenant() {
    Case { tenant: "plain", chart: json!({}), nats_authority: Some("authority"), gpu_replicas: Some(0) }.check();
}

#[test]
fn a_tenant_with_gpu_pods() {
    let chart = json!({ "tenantDefaults": {} });
    Case { tenant: "gpu", chart, nats_authority: Some("authority"), gpu_replicas: Some(2) }.check();
}

#[test]
fn a_tenant_that_sets_every_field() {
    let chart = json!({
        "anyAddress": "[::]",
        "collectorAnnotations": { "example.com/balancer": "internal" },
        "outbound": { "allow": ["relay.kube-system.svc"], "deny": ["10.96.0.0/12"] },
        "tracing": { "endpoint": "http://traces.monitoring:4317", "sampleRatio": 0.25 },
        "networkPolicy": {
            "enabled": true,
            "monitors": [{ "namespaceSelector": {}, "podSelector": { "matchExpressions": [{ "key": "scrapes", "operator": "Exists" }] } }],
            "apiClients": [],
            "nats": [{ "to": [{ "ipBlock": { "cidr": "10.1.0.0/16", "except": ["10.1.1.0/24"] } }], "ports": [{ "port": 4222, "endPort": 4223 }] }],
            "egress": [{ "to": null, "ports": [{ "port": "dns", "protocol": "UDP" }] }],
        },
    });
    Case { tenant: "every-field", chart, nats_authority: Some("authority"), gpu_replicas: None }.check();
}

#[test]
fn a_paused_tenant_without_network_policies_or_a_private_authority() {
    let chart = json!({
        "networkPolicy": { "enabled": false, "monitors": [], "apiClients": [], "nats": [], "egress": [] },
    });
    Case { tenant: "paused", chart, nats_authority: None, gpu_replicas: Some(0) }.check();
}

/// A server whose `trust.conf` differs by one byte is restarted.
#[test]
fn the_files_and_tokens_of_nats() {
    let root = Seed::new(ROOT);
    let trust = Trust::bundled(&root).unwrap();
    let mut files = json!({ "kind": "Files", "system.creds": digest(&trust.system_user) });
    for (name, text) in Trust::server_files(&root, &["nats".to_owned()], VALIDITY).unwrap() {
        files[name] = digest(&text).into();
    }

    let keys = TenantKeys::new(&root, "uid", 1);
    let quota = Quota { flow_bytes: 512 << 20, replicas: 3 };
    let account = keys.account_token(&trust.signer, "clients/acme", quota).unwrap();
    assert_eq!(jwt::tenant_of(account.as_bytes()).as_deref(), Some("uid"));
    let deletion = jwt::deletion(&trust.signer, &keys.account().unwrap()).unwrap();
    let mut objects = vec![files];
    for (kind, token) in [("Account", account), ("Deletion", deletion)] {
        let claims = BASE64URL_NOPAD.decode(token.split('.').nth(1).unwrap().as_bytes()).unwrap();
        let mut claims: BTreeMap<String, Value> = serde_json::from_slice(&claims).unwrap();
        // These follow the clock.
        claims.remove("iat").unwrap();
        claims.remove("jti").unwrap();
        objects.push(json!({ "kind": kind, "claims": claims }));
    }
    compare("nats", &objects);
}
