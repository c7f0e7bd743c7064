use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{KafkaSasl, MalwareSettings, SecretRef, Severity, TlsIdentity};

/// Where alerts go, what is known beside the flows, and who may see and answer campaigns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CorrelationSettings {
    /// SIEMs and other receivers of alerts. Each has its own queue.
    #[schemars(length(max = 16))]
    pub outputs: Vec<Output>,
    /// Sources of threat intelligence.
    #[schemars(length(max = 32))]
    pub feeds: Vec<Feed>,
    /// Attributes the files in endpoint events to threat groups.
    pub malware: Option<MalwareSettings>,
    /// Names, owners and criticality of hosts. Send a long list through the API instead.
    #[schemars(length(max = 256))]
    pub assets: Vec<Asset>,
    /// Requests to a SOAR to contain campaigns.
    pub containment: Containment,
    /// Who may use the API and the console.
    pub api: ApiSettings,
    /// Days for which a campaign is kept after its last finding.
    #[schemars(range(min = 15, max = 3650))]
    pub retention_days: u32,
}

impl Default for CorrelationSettings {
    fn default() -> Self {
        Self {
            outputs: Vec::new(),
            feeds: Vec::new(),
            malware: None,
            assets: Vec::new(),
            containment: Containment::default(),
            api: ApiSettings::default(),
            retention_days: 400,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Output {
    /// Names this output's queue. Alerts wait under it until they are delivered.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9][-a-z0-9]*$"))]
    pub name: String,
    /// How alerts are sent.
    #[serde(rename = "type")]
    pub kind: OutputKind,
    /// For syslog `udp://`, `tcp://` or `tls://HOST:PORT`. For a webhook or Splunk, its URL. For Kafka
    /// `tls://HOST:PORT/TOPIC`, or `tcp://` without TLS.
    #[schemars(length(max = 2048))]
    pub url: String,
    /// Defaults to `cef` for syslog and `json` for the others.
    pub format: Option<Format>,
    /// Leave out alerts that are less severe than this.
    pub min_severity: Option<Severity>,
    /// The key that signs a webhook, or Splunk's HEC token. Both need one.
    pub token: Option<SecretRef>,
    /// The authorities that the server's certificate must come from, as PEM. Defaults to the system's.
    pub ca: Option<SecretRef>,
    /// A client certificate, for mutual TLS.
    pub identity: Option<TlsIdentity>,
    /// How syslog messages are told apart in a stream. Defaults to `newline` for TCP and `octet-counting` for TLS.
    pub framing: Option<Framing>,
    /// The Splunk index. Defaults to the token's.
    pub index: Option<String>,
    /// A user name and password for Kafka.
    pub sasl: Option<KafkaSasl>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OutputKind {
    #[default]
    Syslog,
    Webhook,
    Splunk,
    Kafka,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Json,
    Cef,
    Leef,
    Ocsf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Framing {
    Newline,
    OctetCounting,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Feed {
    /// Shown with each match.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9][-a-z0-9]*$"))]
    pub name: String,
    /// `file` is one STIX bundle, MISP export or plain list. `misp` is a MISP server, `misp-feed` a folder with a
    /// `manifest.json`, and `taxii` a TAXII 2.1 collection.
    #[serde(rename = "type")]
    pub kind: FeedKind,
    /// The file, the server, the folder or the collection.
    #[schemars(length(max = 2048))]
    pub url: String,
    /// MISP's API key, the password of `username`, or else a bearer token.
    pub token: Option<SecretRef>,
    /// For HTTP basic authentication.
    pub username: Option<String>,
    /// The authorities that the server's certificate must come from, as PEM. Defaults to the system's.
    pub ca: Option<SecretRef>,
    /// Minutes between two fetches. Defaults to 60.
    #[schemars(range(min = 1, max = 10080))]
    pub refresh_minutes: Option<u32>,
    /// How far to trust indicators that state no confidence, in percent. Defaults to 70. A match below 50 supports a
    /// campaign but raises none.
    #[schemars(range(max = 100))]
    pub confidence: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FeedKind {
    #[default]
    File,
    Misp,
    MispFeed,
    Taxii,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Asset {
    /// A range in CIDR form, such as `10.0.0.5/32`. The narrowest that holds a host describes it.
    #[schemars(with = "String")]
    #[serde(deserialize_with = "crate::range::one")]
    #[schema(value_type = String)]
    pub range: IpNet,
    /// Only at this site. Defaults to every site.
    pub site: Option<u16>,
    /// What people call it.
    #[serde(default)]
    pub name: String,
    /// Whom to call about it.
    #[serde(default)]
    pub owner: String,
    /// Campaigns on more critical assets come first in the queue.
    #[serde(default)]
    pub criticality: Criticality,
    /// Never ask for it to be isolated or blocked.
    #[serde(default)]
    pub protected: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Criticality {
    Low,
    #[default]
    Normal,
    High,
    Critical,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Containment {
    /// `dry-run` only records what would be asked. `approval` waits for an analyst. `automatic` does not.
    pub mode: ContainmentMode,
    /// The SOAR's webhook. Any mode but `dry-run` needs it.
    pub soar: Option<Soar>,
    /// What may be asked for.
    #[schemars(length(max = 3))]
    pub actions: Vec<ContainmentAction>,
    /// The score, in percent, from which a campaign is contained. One that an analyst confirmed always is.
    #[schemars(range(max = 100))]
    pub min_score: u8,
    /// The severity from which a campaign is contained.
    pub min_severity: Severity,
    /// The most requests in any hour that go without approval. Further ones wait for an analyst.
    pub max_per_hour: u32,
    /// Accounts whose credentials are never reset, with or without their domain.
    #[schemars(length(max = 256))]
    pub protected_users: Vec<String>,
}

impl Default for Containment {
    fn default() -> Self {
        use ContainmentAction::{BlockAddress, IsolateHost, ResetCredential};
        Self {
            mode: ContainmentMode::DryRun,
            soar: None,
            actions: vec![IsolateHost, ResetCredential, BlockAddress],
            min_score: 90,
            min_severity: Severity::High,
            max_per_hour: 5,
            protected_users: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ContainmentMode {
    DryRun,
    Approval,
    Automatic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ContainmentAction {
    IsolateHost,
    ResetCredential,
    BlockAddress,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Soar {
    /// Where requests are posted.
    #[schemars(length(max = 2048))]
    pub url: String,
    /// The key that signs them.
    pub token: SecretRef,
    /// The authorities that the server's certificate must come from, as PEM. Defaults to the system's.
    pub ca: Option<SecretRef>,
}

/// Each Secret holds tokens of 16 characters or more, one on each line, as `TOKEN` or `NAME TOKEN`. The audit trail
/// shows the name. Where none is given, a token is generated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ApiSettings {
    /// Tokens that may only read.
    pub read_tokens: Option<SecretRef>,
    /// Tokens that may also give verdicts, suppress, approve containment and replace the asset list.
    pub triage_tokens: Option<SecretRef>,
    /// Tokens that may only send endpoint and identity events.
    pub event_tokens: Option<SecretRef>,
}

impl CorrelationSettings {
    /// What the schema cannot catch, each as a sentence that begins with the field.
    pub fn mistakes(&self) -> Vec<String> {
        let mut mistakes = Vec::new();
        let outputs: Vec<&String> = self.outputs.iter().map(|output| &output.name).collect();
        for (list, names) in [("outputs", outputs), ("feeds", self.feeds.iter().map(|feed| &feed.name).collect())] {
            for (index, name) in names.iter().enumerate() {
                let plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
                if name.is_empty() || !plain || names[..index].contains(name) {
                    mistakes.push(format!("correlation.{list}: {name:?} must be unique, in a-z, 0-9 and hyphens"));
                }
            }
        }
        for output in &self.outputs {
            if matches!(output.kind, OutputKind::Webhook | OutputKind::Splunk) && output.token.is_none() {
                mistakes.push(format!("correlation.outputs: {} needs a token", output.name));
            }
        }
        if self.containment.mode != ContainmentMode::DryRun && self.containment.soar.is_none() {
            mistakes.push("correlation.containment: any mode but dry-run needs soar".into());
        }
        if self.retention_days < 15 {
            mistakes
                .push("correlation.retentionDays: a campaign is open for 14 days, so keep it for 15 or more".into());
        }
        mistakes
    }
}
