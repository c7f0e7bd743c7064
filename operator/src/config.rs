//! The installation's settings. The chart renders them from its values.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context as _, ensure};
use k8s_openapi::api::networking::v1::{NetworkPolicyEgressRule, NetworkPolicyPeer};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, Error as _},
};
use serde_json::Value;

use crate::{api::TenantSpec, json::without_nulls, mandatory_outputs::MandatoryOutputs};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The prefix of the chart's objects.
    pub name: String,
    pub namespace: String,
    pub cluster_domain: String,
    /// The wildcard address on which pods listen: `0.0.0.0`, or `[::]` where pods have IPv6 addresses.
    pub any_address: String,
    pub image: DefaultImage,
    /// A partial spec.
    pub tenant_defaults: Value,
    pub policy: Policy,
    /// What `policy` selects from `tenant_defaults`.
    #[serde(skip)]
    pub mandatory_outputs: MandatoryOutputs,
    pub outbound: Outbound,
    pub nats: Nats,
    pub network_policy: NetworkPolicy,
    pub collector_annotations: BTreeMap<String, String>,
    pub certificate_seconds: u64,
    /// The most GPU pods over all tenants. `None` means no limit.
    pub gpu_budget: Option<u32>,
    pub concurrent_upgrades: usize,
    pub status_refresh_seconds: u64,
    pub tracing: Tracing,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DefaultImage {
    pub repository: String,
    pub tag: String,
    pub pull_policy: String,
}

/// Exceptions to the rule on where outputs and feeds may lead.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Outbound {
    pub allow: Vec<String>,
    pub deny: Vec<ipnet::IpNet>,
}

/// What a TenantDetector may ask for beyond the defaults.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub image_repositories: Vec<String>,
    pub priority_classes: Vec<String>,
    #[serde(default)]
    pub ingress_domains: Vec<String>,
    /// Names of outputs in the defaults.
    #[serde(default)]
    pub mandatory_outputs: Vec<String>,
    #[serde(rename = "maxBufferMiB")]
    pub max_buffer_mib: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Nats {
    pub url: String,
    pub stream_replicas: usize,
    /// The names in the certificate of the chart's own servers.
    pub server_names: Vec<String>,
    /// For servers that somebody else runs: a directory with `signing.nk`, `system.creds` and perhaps `ca.crt`.
    pub external_credentials: Option<PathBuf>,
}

/// Fragments of NetworkPolicies that depend on how the cluster is laid out.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NetworkPolicy {
    pub enabled: bool,
    /// Peers that may read probes, status and metrics.
    #[serde(deserialize_with = "deny_unknown_fields")]
    pub monitors: Vec<NetworkPolicyPeer>,
    /// Peers, besides the pods in its namespace, that may call a tenant's API.
    #[serde(deserialize_with = "deny_unknown_fields")]
    pub api_clients: Vec<NetworkPolicyPeer>,
    /// Egress rules that lead to NATS.
    #[serde(deserialize_with = "deny_unknown_fields")]
    pub nats: Vec<NetworkPolicyEgressRule>,
    /// Egress rules for every pod: DNS, and the collector of traces.
    #[serde(deserialize_with = "deny_unknown_fields")]
    pub egress: Vec<NetworkPolicyEgressRule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tracing {
    /// Empty when traces are off.
    pub endpoint: String,
    pub sample_ratio: f64,
}

impl Config {
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        let mut config: Self = serde_json::from_str(json).context("cannot read the operator's configuration")?;
        let defaults = TenantSpec::layered(&[&config.tenant_defaults])
            .context("the chart's tenantDefaults are not a valid spec")?;
        ensure!(defaults.omit_defaults.is_empty(), "omitDefaults belongs in a tenant, and not in tenantDefaults");
        config.mandatory_outputs = MandatoryOutputs::new(&config.policy.mandatory_outputs, &defaults)?;
        Ok(config)
    }
}

/// Kubernetes' types skip a field that they do not know, and a rule that has lost a misspelt `to` allows everything.
fn deny_unknown_fields<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Serialize,
{
    let given = without_nulls(Value::deserialize(deserializer)?);
    let parsed = T::deserialize(&given).map_err(D::Error::custom)?;
    let understood = serde_json::to_value(&parsed).map_err(D::Error::custom)?;
    if understood != given {
        return Err(D::Error::custom(format!(
            "a field of {given} is not a NetworkPolicy's, or one is missing; correct it in the chart's networkPolicy or \
             nats.external.egress"
        )));
    }
    Ok(parsed)
}
