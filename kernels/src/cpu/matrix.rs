use std::sync::OnceLock;

use super::{Precision, panels::Panels};

/// Row-major, and never changed once it is made.
#[derive(Debug)]
pub struct Matrix {
    values: Vec<f32>,
    columns: usize,
    /// For each [`Precision`], the layout that a product reads. It is made when the matrix first serves as weights.
    panels: [OnceLock<Box<Panels>>; 2],
}

impl Matrix {
    pub fn new(values: Vec<f32>, columns: usize) -> Self {
        Self { values, columns, panels: Default::default() }
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    pub fn into_values(self) -> Vec<f32> {
        self.values
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub(super) fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.columns)
    }

    pub(super) fn panels(&self, precision: Precision, width: usize) -> &Panels {
        self.panels[precision as usize]
            .get_or_init(|| Box::new(Panels::new(&self.values, self.columns, precision, width)))
    }
}

impl Clone for Matrix {
    fn clone(&self) -> Self {
        Self::new(self.values.clone(), self.columns)
    }
}

impl PartialEq for Matrix {
    fn eq(&self, other: &Self) -> bool {
        self.columns == other.columns && self.values == other.values
    }
}
