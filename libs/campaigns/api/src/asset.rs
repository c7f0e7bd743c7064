//! The asset list. An asset itself is a setting, [`spoor_settings::Asset`].

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AssetsUploaded {
    /// How many entries the list has.
    pub assets: usize,
    /// How many of them are protected.
    pub protected: usize,
    /// The headings of a table's columns that were not read.
    pub ignored_columns: Vec<String>,
}
