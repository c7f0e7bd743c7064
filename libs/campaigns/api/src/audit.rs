use serde::{Deserialize, Serialize};
use spoor_records::Time;
use utoipa::ToSchema;

/// Who did what.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub number: i64,
    pub time: Time,
    pub actor: String,
    /// A campaign's id, `assets`, `suppressions` or `outputs`.
    pub subject: String,
    pub act: String,
}
