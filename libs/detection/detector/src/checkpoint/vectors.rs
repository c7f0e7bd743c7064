//! Stores feature vectors with the names of their features. A feature that a stored vector lacks is zero.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use spoor_findings::FeatureRows;
use spoor_model::features::{EdgeFeature, HostFeature};

use super::columns::{Column, Columns, path};

/// Declares a module for `#[serde(with = "…")]` on a `Vec<f32>` that holds any number of vectors, end to end.
macro_rules! named_by {
    ($module:ident, $names:expr) => {
        pub(crate) mod $module {
            use super::*;

            pub fn serialize<S: Serializer>(values: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
                FeatureRows::new($names, values.chunks_exact($names.len())).serialize(serializer)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
                Ok(FeatureRows::deserialize(deserializer)?.project($names).concat())
            }
        }
    };
}

named_by!(host_features, HostFeature::NAMES);
named_by!(edge_features, EdgeFeature::NAMES);

/// One edge's features, for a table, where each has a column.
#[derive(Clone, Copy)]
pub(crate) struct EdgeVector(pub [f32; EdgeFeature::COUNT]);

impl EdgeVector {
    pub fn of(edge: &[f32]) -> Self {
        Self(std::array::from_fn(|feature| edge[feature]))
    }
}

impl Columns for EdgeVector {
    const WIDTH: usize = EdgeFeature::COUNT * f32::WIDTH;

    fn describe(name: &str, columns: &mut Vec<Column>) {
        for feature in EdgeFeature::NAMES {
            f32::describe(&path(name, feature), columns);
        }
    }

    fn write(&self, row: &mut [u8]) {
        self.0.write(row);
    }

    fn read(row: &[u8]) -> Self {
        Self(Columns::read(row))
    }
}
