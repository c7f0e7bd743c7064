//! The status of a TenantDetector. Doc comments on its fields become the CRD's descriptions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The values of a condition's `status`.
pub const TRUE: &str = "True";
pub const FALSE: &str = "False";
pub const UNKNOWN: &str = "Unknown";

/// The phase of a tenant whose `spec.paused` is true.
pub const PAUSED_PHASE: &str = "Paused";

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TenantStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `BusReady`, `ReceivingFlows`, `SeeingHosts`, `KeepingUp`, `Delivering`, `EgressAllowed` and `UpToDate`.
    /// Where they apply, also `MandatoryOutputs`, `Published` and `GpuGranted`.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// `Learning` until the detector has a baseline, then `Detecting`; or `Starting`, or `Paused`.
    pub phase: String,
    /// The digest of the weights that the graph service is using.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_digest: Option<String>,
    /// The public key of the tenant's NATS account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nats_account: Option<String>,
    /// The tenant's claim to its Ingress host. Of several tenants' claims to one host, the earliest holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingress: Option<IngressClaim>,
    /// The GPU pods.
    pub gpu: GpuStatus,
    /// Figures that change all the time. They are written at most once in the chart's `statusRefreshSeconds`.
    pub figures: Figures,
}

impl TenantStatus {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GpuStatus {
    /// The pods that the load calls for, before the budget.
    pub wanted: u32,
    /// The pods that exist.
    pub replicas: u32,
    /// The pods that are ready.
    pub ready: u32,
    /// Selects the pods, for an HPA.
    pub selector: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Figures {
    /// Flows stored each second, of late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flows_per_second: Option<u64>,
    /// Internal hosts in the graph.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<u64>,
    /// Campaigns that are still open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_campaigns: Option<u64>,
    /// How far the learning phase has come, from 0 to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learning_percent: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngressClaim {
    /// The host that the tenant asks for.
    pub host: String,
    /// When it began to ask.
    pub claimed_at: MicroTime,
}
