//! The operations of [`Backend`], each as launches of kernels or calls to cuBLASLt.

use super::{Adjacency, Cuda, CudaError, Matrix, error, launches::Terms, segments};
use crate::{Backend, Finish};

impl Cuda {
    fn in_place(&self, matrix: Matrix, terms: Terms) -> Result<Matrix, CudaError> {
        self.combine(&matrix, &matrix, terms).map(|()| matrix)
    }
}

impl Backend for Cuda {
    type Matrix = Matrix;
    type Adjacency = Adjacency;
    type Error = CudaError;

    fn matrix(&self, values: &[f32], columns: usize) -> Result<Matrix, CudaError> {
        Ok(Matrix { buffer: self.stream.upload(values)?, rows: values.len() / columns, columns })
    }

    fn values(&self, matrix: Matrix) -> Result<Vec<f32>, CudaError> {
        self.stream.download(&matrix.buffer, matrix.rows * matrix.columns)
    }

    fn adjacency(&self, offsets: &[u32]) -> Result<Adjacency, CudaError> {
        error::require(offsets.first() == Some(&0) && offsets.is_sorted(), "offsets that are out of order")?;
        let segments::Segments { parts, hubs, owners, rows } = segments::Segments::new(offsets);
        Ok(Adjacency {
            nodes: offsets.len() - 1,
            edges: owners.len(),
            owners: self.stream.upload(&owners)?,
            parts: (self.stream.upload(parts.as_flattened())?, parts.len()),
            hubs: (self.stream.upload(hubs.as_flattened())?, hubs.len()),
            rows,
        })
    }

    fn linear(&self, input: &Matrix, weight: &Matrix, bias: &Matrix) -> Result<Matrix, CudaError> {
        self.fused_linear(input, weight, bias, Finish::NOTHING)
    }

    fn fused_linear(
        &self,
        input: &Matrix,
        weight: &Matrix,
        bias: &Matrix,
        finish: Finish<Matrix>,
    ) -> Result<Matrix, CudaError> {
        self.multiply(input, weight, bias, finish)
    }

    fn add(&self, left: Matrix, right: &Matrix) -> Result<Matrix, CudaError> {
        self.in_place(left, Terms { addend: Some(right), ..Terms::NONE })
    }

    fn activate_edges(
        &self,
        edges: Matrix,
        nodes: &Matrix,
        adjacency: &Adjacency,
        residual: Option<&Matrix>,
    ) -> Result<Matrix, CudaError> {
        self.in_place(edges, Terms { nodes: Some((nodes, adjacency)), relu: true, addend: residual, ..Terms::NONE })
    }

    fn scale(&self, matrix: Matrix, factor: f32) -> Result<Matrix, CudaError> {
        self.in_place(matrix, Terms { factor, ..Terms::NONE })
    }

    fn relu(&self, matrix: Matrix) -> Result<Matrix, CudaError> {
        self.in_place(matrix, Terms { relu: true, ..Terms::NONE })
    }

    fn layer_norm(&self, input: &Matrix, scale: &Matrix, shift: &Matrix) -> Result<Matrix, CudaError> {
        self.normalise(input, None, scale, shift)
    }

    fn add_and_norm(
        &self,
        input: Matrix,
        residual: &Matrix,
        scale: &Matrix,
        shift: &Matrix,
    ) -> Result<Matrix, CudaError> {
        self.normalise(&input, Some(residual), scale, shift)
    }

    fn adaptive_norm(
        &self,
        input: &Matrix,
        mean: &Matrix,
        deviation: &Matrix,
        scale: &Matrix,
        shift: &Matrix,
    ) -> Result<Matrix, CudaError> {
        self.standardise(input, [mean, deviation], [scale, shift])
    }

    fn graph_attention(
        &self,
        queries: &Matrix,
        keys: &Matrix,
        values: &Matrix,
        adjacency: &Adjacency,
        heads: usize,
    ) -> Result<(Matrix, Matrix), CudaError> {
        self.attend_to_edges([queries, keys, values], adjacency, heads)
    }

    fn sequence_attention(
        &self,
        queries: &Matrix,
        keys: &Matrix,
        values: &Matrix,
        length: usize,
        heads: usize,
    ) -> Result<Matrix, CudaError> {
        self.attend_to_steps([queries, keys, values], length, heads)
    }

    fn last_rows(&self, matrix: &Matrix, length: usize) -> Result<Matrix, CudaError> {
        let output = self.blank(matrix.rows / length, matrix.columns)?;
        self.combine(&output, matrix, Terms { step: length, ..Terms::NONE }).map(|()| output)
    }
}
