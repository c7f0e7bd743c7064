//! The installation's settings. The chart renders them from its values.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Context as _;
use serde::Deserialize;
use serde_json::Value;

use crate::api::TenantSpec;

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
    pub monitors: Vec<Value>,
    /// Peers, besides the pods in its namespace, that may call a tenant's API.
    pub api_clients: Vec<Value>,
    /// Egress rules that lead to NATS.
    pub nats: Vec<Value>,
    /// Egress rules for every pod: DNS, and the collector of traces.
    pub egress: Vec<Value>,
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
        let config: Self = serde_json::from_str(json).context("cannot read the operator's configuration")?;
        TenantSpec::layered(&[&config.tenant_defaults]).context("the chart's tenantDefaults are not a valid spec")?;
        Ok(config)
    }
}
