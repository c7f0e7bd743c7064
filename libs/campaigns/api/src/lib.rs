//! What a tenant's API takes and gives, and a client for it.
//!
//! The types' doc comments become the descriptions in the OpenAPI document, so they are written for its readers. Some
//! types are also stored as JSON in the campaign database, where their fields' names must go on being read.

mod access;
mod asset;
mod audit;
mod campaign;
mod client;
mod containment;
mod event;
mod fleet;
mod host;
mod host_selection;
mod kubectl;
mod page;
mod set_aside;
mod status;
mod suppression;

pub use access::{ErrorBody, Scope, TokenLine, token_lines};
pub use asset::AssetsUploaded;
pub use audit::AuditEntry;
pub use campaign::{CampaignDetail, QueueItem, QueueQuery, State, VerdictBody, VerdictQuery};
pub use client::Client;
pub use containment::{ContainmentRequest, Decision, RequestState};
pub use event::{EventBody, EventsBody, OcsfEvent, PlainEvent, PlainEventKind, Receipt};
pub use fleet::{Answers, Fleet};
pub use host::{GraphView, HostDetail, HostRecord, SiteQuery};
pub use host_selection::{HostName, HostSelection};
pub use kubectl::TenantSelector;
pub use page::{Page, PageQuery};
pub use set_aside::{SetAsideList, SetAsideMessage};
pub use status::{CollectorStatus, Health, Silence, SourceStatus, Status, TestAlertQuery, TestAlertQueued};
pub use suppression::{
    CoveredCampaign, CoveredCampaigns, Rule, RuleAdded, RulePreview, SuggestedRules, Suppression, SuppressionList,
    range_text,
};
