use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One value of a Secret in the tenant's namespace. The Secret must carry the label `spoor.dev/shared: "true"`.
// The operator finds these wherever they appear in a service's settings, and mounts them in that service alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub secret_name: String,
    /// The key that holds the value.
    #[schemars(length(max = 253), regex(pattern = r"^[-_a-zA-Z0-9][-._a-zA-Z0-9]*$"))]
    pub key: String,
}

impl SecretRef {
    /// Its file in a directory that holds each Secret's values as `NAME/KEY`.
    pub fn path_in(&self, secrets: &Path) -> PathBuf {
        secrets.join(&self.secret_name).join(&self.key)
    }
}
