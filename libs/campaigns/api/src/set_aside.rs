use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A message that fails by itself. Those behind it have gone ahead.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SetAsideMessage {
    pub number: i64,
    /// As among the outputs of the status. It is `/findings` for a finding that could not be correlated.
    pub destination: String,
    pub id: String,
    /// The first 100,000 characters of the message as it is stored, which need not be valid JSON.
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SetAsideList {
    pub items: Vec<SetAsideMessage>,
}
