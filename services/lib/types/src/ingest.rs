use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How flows reach the detector. NetFlow, IPFIX and sFlow over UDP need no settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct IngestSettings {
    /// Take the times in records as they are, and move event time by them instead of by the clock. For `spoor replay`.
    /// Leave it off for live exporters, or one with a wrong clock moves the whole tenant's time.
    pub trust_timestamps: bool,
    /// Branches that reuse each other's address ranges. Exporters that no site lists belong to site 0.
    #[schemars(length(max = 1024))]
    pub sites: Vec<Site>,
    /// Sampling rates for exporters that sample without saying so. A rate that an exporter states wins.
    #[schemars(length(max = 1024))]
    pub sampling_rates: Vec<SamplingRate>,
    /// Mebibytes of flows to hold while NATS is slow or away, at about 19,000 flows each. Past that, flows from UDP
    /// are dropped and counted, and other inputs wait.
    #[schemars(range(min = 1, max = 4096))]
    pub buffer_mebibytes: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Site {
    /// Shown beside the addresses of this site's hosts.
    #[schemars(range(min = 1))]
    pub id: u16,
    /// The source addresses of this site's exporters, in CIDR form.
    #[schemars(with = "Vec<String>")]
    pub exporters: Vec<IpNet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SamplingRate {
    /// One packet in this many is sampled.
    #[schemars(range(min = 1))]
    pub rate: u32,
    /// The source addresses of the exporters, in CIDR form.
    #[schemars(with = "Vec<String>")]
    pub exporters: Vec<IpNet>,
}

impl Default for IngestSettings {
    fn default() -> Self {
        Self { trust_timestamps: false, sites: Vec::new(), sampling_rates: Vec::new(), buffer_mebibytes: 64 }
    }
}
