//! Feature vectors that carry the names of their features, so that they outlive a change to the list of features.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FeatureRows {
    features: Vec<String>,
    rows: Vec<Vec<f32>>,
}

impl FeatureRows {
    pub fn new<'a>(features: &[&str], rows: impl IntoIterator<Item = &'a [f32]>) -> Self {
        let rows: Vec<Vec<f32>> = rows.into_iter().map(<[f32]>::to_vec).collect();
        if rows.is_empty() {
            return Self::default();
        }
        Self { features: features.iter().map(|&name| name.to_owned()).collect(), rows }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.features.iter().any(|feature| feature == name)
    }

    /// The rows with these features in this order. A feature that they lack is zero.
    pub fn project(&self, features: &[&str]) -> Vec<Vec<f32>> {
        let projection = Projection::new(&self.features, features);
        self.rows.iter().map(|row| projection.apply(row)).collect()
    }

    /// Adds rows that may have other features. The result has the features of both.
    pub fn append(&mut self, other: &Self) {
        for name in &other.features {
            if !self.features.contains(name) {
                self.features.push(name.clone());
            }
        }
        for row in &mut self.rows {
            row.resize(self.features.len(), 0.0);
        }
        let projection = Projection::new(&other.features, &self.features);
        self.rows.extend(other.rows.iter().map(|row| projection.apply(row)));
    }

    /// One of the rows, by itself.
    pub fn row(&self, index: usize) -> Option<Self> {
        Some(Self { features: self.features.clone(), rows: vec![self.rows.get(index)?.clone()] })
    }

    pub fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }
}

/// Rearranges vectors from one list of features to another, by name.
pub struct Projection {
    /// For each wanted feature, its place among the stored ones.
    sources: Vec<Option<usize>>,
}

impl Projection {
    pub fn new(stored: &[impl AsRef<str>], wanted: &[impl AsRef<str>]) -> Self {
        let source = |name: &str| stored.iter().position(|other| other.as_ref() == name);
        Self { sources: wanted.iter().map(|name| source(name.as_ref())).collect() }
    }

    pub fn sources(&self) -> &[Option<usize>] {
        &self.sources
    }

    /// A wanted feature that was not stored is zero.
    pub fn apply(&self, stored: &[f32]) -> Vec<f32> {
        let value = |source: &Option<usize>| source.and_then(|place| stored.get(place).copied()).unwrap_or(0.0);
        self.sources.iter().map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_follow_their_names_when_features_come_and_go() {
        let mut rows = FeatureRows::new(&["a", "b", "gone"], [&[1.0, 2.0, 3.0][..]]);
        rows.append(&FeatureRows::new(&["a", "new", "b"], [&[4.0, 5.0, 6.0][..]]));
        assert_eq!(rows.project(&["a", "new", "b"]), [[1.0, 0.0, 2.0], [4.0, 5.0, 6.0]]);
        assert_eq!(rows.project(&["gone"]), [[3.0], [0.0]]);
    }
}
