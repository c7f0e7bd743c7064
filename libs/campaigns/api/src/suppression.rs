//! Rules that hide campaigns for a time.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_alerts::SignalKind;
use spoor_findings::Behaviour;
use spoor_records::Time;
use spoor_settings::range;
use spoor_text::name_of;
use utoipa::ToSchema;

use crate::State;

const MAX_DESCRIPTION_BYTES: usize = 2000;

/// Evidence or a signal is covered when it meets every condition that is given. An alarm from an endpoint or an
/// identity system is covered only by a rule that names its kind in `signal`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub reason: String,
    pub expires: Time,
    /// An address or a range.
    #[serde(default, deserialize_with = "range::optional")]
    #[schema(value_type = Option<String>)]
    pub host: Option<IpNet>,
    /// The host's site. Defaults to every site.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<u16>,
    /// An address or a range.
    #[serde(default, deserialize_with = "range::optional")]
    #[schema(value_type = Option<String>)]
    pub peer: Option<IpNet>,
    pub port: Option<u16>,
    pub behaviour: Option<Behaviour>,
    /// Cover only outside signals of this kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<SignalKind>,
    /// Cover only the endpoint or identity alarms that say exactly this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Rule {
    pub const USUAL_DAYS: u16 = 30;
    /// That are suggested, previewed or added together.
    pub const MAX_AT_ONCE: usize = 50;
    pub const NEEDS_CONDITION: &str = "a rule needs a host, a peer, a port, a behaviour or a description";

    /// In its conditions.
    pub fn mistake(&self) -> Option<&'static str> {
        let has_target = self.host.is_some() || self.peer.is_some() || self.port.is_some();
        let is_about_alarms = matches!(self.signal, Some(SignalKind::Endpoint | SignalKind::Identity));
        if !has_target && self.behaviour.is_none() && self.description.is_none() {
            Some(Self::NEEDS_CONDITION)
        } else if self.behaviour.is_some() && self.signal.is_some() {
            Some("a signal has no behaviour, so give one rule for each")
        } else if self.description.is_some() && !is_about_alarms {
            Some("a rule with a description needs the signal endpoint or identity")
        } else if self.description.as_ref().is_some_and(|description| description.len() > MAX_DESCRIPTION_BYTES) {
            Some("a rule's description may have 2,000 bytes")
        } else {
            None
        }
    }
}

/// A rule in force.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Suppression {
    pub number: i64,
    pub author: String,
    pub rule: Rule,
    /// It also covers endpoint and identity alarms that it does not name, as every rule that Spoor 0.1.0 stored does.
    #[serde(default = "as_in_format_1")]
    #[schema(required)]
    pub covers_alarms: bool,
}

fn as_in_format_1() -> bool {
    true
}

impl Suppression {
    /// It gets its number when it is stored.
    pub fn new(rule: Rule, author: &str) -> Self {
        Self { number: 0, author: author.to_owned(), rule, covers_alarms: false }
    }

    /// In words, which also say what the rule leaves open.
    pub fn covers(&self) -> String {
        let rule = &self.rule;
        let what = match (rule.behaviour, rule.signal, &rule.description) {
            (Some(behaviour), ..) => name_of(behaviour),
            (_, Some(kind), Some(description)) => format!("the {} alarm \"{description}\"", name_of(kind)),
            (_, Some(kind), None) => format!("any {} signal", name_of(kind)),
            _ if self.covers_alarms => "any behaviour, intelligence match or alarm".to_owned(),
            _ => "any behaviour or intelligence match".to_owned(),
        };
        let host = rule.host.map_or("any host".into(), range_text);
        let site = rule.site.map_or("any site".into(), |site| format!("site {site}"));
        let peer = rule.peer.map_or("any peer".into(), range_text);
        let port = rule.port.map_or("any port".into(), |port| format!("port {port}"));
        if rule.description.is_some() && rule.peer.is_none() && rule.port.is_none() {
            return format!("{what} from {host} at {site}");
        }
        format!("{what} from {host} at {site} to {peer} on {port}")
    }
}

/// One address is written without its prefix length.
pub fn range_text(range: IpNet) -> String {
    if range.prefix_len() == range.max_prefix_len() { range.addr().to_string() } else { range.to_string() }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SuppressionList {
    pub items: Vec<Suppression>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RuleAdded {
    pub number: i64,
}

/// The narrowest rules that would hide a campaign. Each still needs its reason.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SuggestedRules {
    pub items: Vec<Rule>,
    /// False if the campaign would need more than these 50.
    pub complete: bool,
}

/// What rules would hide, together with those in force.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct RulePreview {
    /// What each rule covers from now on, in words.
    pub covers: Vec<String>,
    /// The open campaigns and review items that would leave the queue.
    pub hidden: CoveredCampaigns,
    /// Those that would stay, because they also did something else.
    pub partly_covered: CoveredCampaigns,
}

impl RulePreview {
    pub const MAX_LISTED: usize = 50;
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct CoveredCampaigns {
    pub count: u64,
    /// At most 50 of them.
    pub items: Vec<CoveredCampaign>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CoveredCampaign {
    pub id: String,
    pub state: State,
    pub summary: String,
}
