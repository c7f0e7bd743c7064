//! Each kernel's launch, behind the checks that keep it within its buffers.

use cudarc::cublaslt::{Activation, Matmul, MatmulConfig};

use super::{
    Adjacency, Cuda, CudaError, Matrix,
    error::require,
    stream::Argument::{self, Count, Float, Floats, Indices},
};
use crate::{Backend, Finish};

const MISMATCH: &str = "matrices whose shapes do not match";
/// `LONGEST_SEQUENCE` in attention.cu.
const LONGEST_SEQUENCE: usize = 12;

/// See `combine` in rows.cu.
pub(super) struct Terms<'a> {
    pub step: usize,
    pub nodes: Option<(&'a Matrix, &'a Adjacency)>,
    pub relu: bool,
    pub factor: f32,
    pub addend: Option<&'a Matrix>,
}

impl Terms<'_> {
    pub const NONE: Self = Self { step: 1, nodes: None, relu: false, factor: 1.0, addend: None };
}

fn buffer<'a>(matrix: impl Into<Option<&'a Matrix>>) -> Argument<'a> {
    Floats(matrix.into().map(|matrix| &matrix.buffer))
}

/// The threads that share this many columns.
fn lanes_for(columns: usize) -> usize {
    columns.div_ceil(4).next_power_of_two().min(32)
}

/// A head's columns and threads.
fn head_layout(width: usize, heads: usize) -> Result<(usize, usize), CudaError> {
    require(width.is_multiple_of(heads), MISMATCH)?;
    require(width / heads <= 128, "attention heads of more than 128 columns")?;
    Ok((width / heads, lanes_for(width / heads)))
}

impl Cuda {
    pub(super) fn combine(&self, output: &Matrix, input: &Matrix, terms: Terms) -> Result<(), CudaError> {
        let (rows, width) = output.shape();
        let fits = |(nodes, graph): (&Matrix, &Adjacency)| nodes.shape() == (graph.nodes, width) && graph.edges == rows;
        require(input.shape() == (rows * terms.step, width) && terms.nodes.is_none_or(fits), MISMATCH)?;
        require(
            terms.addend.is_none_or(|addend| addend.columns == width && rows.is_multiple_of(addend.rows)),
            MISMATCH,
        )?;
        let arguments = [
            buffer(output),
            buffer(input),
            buffer(terms.nodes.map(|(nodes, _)| nodes)),
            Indices(terms.nodes.map(|(_, graph)| &graph.owners)),
            buffer(terms.addend),
            Count(terms.addend.map_or(0, |addend| addend.rows)),
            Count(terms.step),
            Count(rows),
            Count(width),
            Count(terms.relu.into()),
            Float(terms.factor),
        ];
        // SAFETY: the shapes are checked above.
        unsafe { self.stream.launch(&self.kernels.combine, rows * width.div_ceil(4), &arguments) }
    }

    pub(super) fn multiply(
        &self,
        input: &Matrix,
        weight: &Matrix,
        bias: &Matrix,
        Finish { onto, relu, .. }: Finish<Matrix>,
    ) -> Result<Matrix, CudaError> {
        let ((rows, depth), columns, accumulate) = (input.shape(), weight.columns, onto.is_some());
        let mut output = onto.map_or_else(|| self.blank(rows, columns), Ok)?;
        require(weight.rows == depth && bias.shape() == (1, columns) && output.shape() == (rows, columns), MISMATCH)?;
        if columns == 1 {
            let lanes = lanes_for(depth);
            let counts = [rows, depth, lanes, accumulate.into(), relu.into()].map(Count);
            let arguments: Vec<_> = [&output, input, weight, bias].map(buffer).into_iter().chain(counts).collect();
            // SAFETY: the shapes are checked above.
            unsafe { self.stream.launch(&self.kernels.project, rows * lanes, &arguments) }?;
        } else if rows > 0 {
            // cuBLAS is column-major, so to it every matrix is transposed, and outputᵀ = weightᵀ · inputᵀ.
            let config = MatmulConfig {
                transa: false,
                transb: false,
                transc: false,
                m: columns as u64,
                n: rows as u64,
                k: depth as u64,
                alpha: 1.0,
                lda: columns as i64,
                ldb: depth as i64,
                beta: f32::from(accumulate),
                ldc: columns as i64,
                stride_a: None,
                stride_b: None,
                stride_c: None,
                stride_bias: None,
                batch_size: None,
            };
            let (bias, activation) = (Some(&bias.buffer), relu.then_some(&Activation::Relu));
            self.stream.raw.context().bind_to_thread()?;
            let failed = |cause| {
                let product = format!("{rows} by {depth} by {columns}, accumulate {accumulate}, relu {relu}");
                CudaError::Product { product, cause }
            };
            // SAFETY: the shapes are checked above.
            unsafe { self.cublas.matmul(config, &weight.buffer, &input.buffer, &mut output.buffer, bias, activation) }
                .map_err(failed)?;
        }
        Ok(output)
    }

    pub(super) fn normalise(
        &self,
        input: &Matrix,
        residual: Option<&Matrix>,
        scale: &Matrix,
        shift: &Matrix,
    ) -> Result<Matrix, CudaError> {
        let ((rows, width), lanes) = (input.shape(), lanes_for(input.columns));
        require(residual.is_none_or(|residual| residual.shape() == input.shape()), MISMATCH)?;
        require(scale.shape() == (1, width) && shift.shape() == (1, width), MISMATCH)?;
        let output = self.blank(rows, width)?;
        let arguments = [
            buffer(&output),
            buffer(input),
            buffer(residual),
            buffer(scale),
            buffer(shift),
            Count(rows),
            Count(width),
            Count(lanes),
            Float(Self::LAYER_NORM_EPSILON),
        ];
        // SAFETY: the shapes are checked above.
        unsafe { self.stream.launch(&self.kernels.layer_norm, rows * lanes, &arguments) }?;
        Ok(output)
    }

    pub(super) fn standardise(
        &self,
        input: &Matrix,
        [mean, deviation]: [&Matrix; 2],
        [scale, shift]: [&Matrix; 2],
    ) -> Result<Matrix, CudaError> {
        let (rows, width) = input.shape();
        require([(1, width), (rows, width)].contains(&mean.shape()) && deviation.shape() == mean.shape(), MISMATCH)?;
        require(scale.shape() == (1, width) && shift.shape() == (1, width), MISMATCH)?;
        let output = self.blank(rows, width)?;
        let buffers = [&output, input, mean, deviation, scale, shift].map(buffer);
        let scalars = [Count(rows * width), Count(mean.rows * width), Count(width), Float(Self::DEVIATION_FLOOR)];
        let arguments: Vec<_> = buffers.into_iter().chain(scalars).collect();
        // SAFETY: the shapes are checked above.
        unsafe { self.stream.launch(&self.kernels.adaptive_norm, rows * width, &arguments) }?;
        Ok(output)
    }

    pub(super) fn attend_to_edges(
        &self,
        [queries, keys, values]: [&Matrix; 3],
        graph: &Adjacency,
        heads: usize,
    ) -> Result<(Matrix, Matrix), CudaError> {
        let width = queries.columns;
        let (size, lanes) = head_layout(width, heads)?;
        require(queries.rows == graph.nodes && keys.shape() == (graph.edges, width), MISMATCH)?;
        require(values.shape() == keys.shape(), MISMATCH)?;
        let (output, logarithms) = (self.blank(graph.rows, width)?, self.blank(graph.rows, heads)?);
        let (scores, weights) = (self.blank(graph.edges, heads)?, self.blank(graph.edges, 1)?);

        let passes = [(&graph.parts, &scores, Some(keys), values), (&graph.hubs, &logarithms, None, &output)];
        for ((segments, count), scores, keys, values) in passes {
            let buffers =
                [Some(&output), Some(&logarithms), Some(scores), Some(queries), keys, Some(values)].map(buffer);
            let rest = [Indices(Some(segments)), Count(*count), Count(heads), Count(size), Count(lanes)];
            let arguments: Vec<_> = buffers.into_iter().chain(rest).collect();
            // SAFETY: the shapes are checked above, and segments lie within the graph's edges and rows.
            unsafe { self.stream.launch(&self.kernels.graph_attention, count * heads * lanes, &arguments) }?;
        }
        let owners = Indices(Some(&graph.owners));
        let arguments =
            [buffer(&weights), buffer(&scores), buffer(&logarithms), owners, Count(graph.edges), Count(heads)];
        // SAFETY: the buffers were made above for this graph.
        unsafe { self.stream.launch(&self.kernels.edge_weights, graph.edges, &arguments) }?;
        Ok((Matrix { rows: graph.nodes, ..output }, weights))
    }

    pub(super) fn attend_to_steps(
        &self,
        [queries, keys, values]: [&Matrix; 3],
        length: usize,
        heads: usize,
    ) -> Result<Matrix, CudaError> {
        let (rows, width) = queries.shape();
        let (size, lanes) = head_layout(width, heads)?;
        require((1..=LONGEST_SEQUENCE).contains(&length), "sequences of more than 12 steps")?;
        let sequences = keys.rows / length;
        require(keys.shape() == (sequences * length, width) && values.shape() == keys.shape(), MISMATCH)?;
        require(rows.is_multiple_of(sequences), MISMATCH)?;
        let output = self.blank(rows, width)?;
        let counts = [sequences, length, rows / sequences.max(1), heads, size, lanes].map(Count);
        let arguments: Vec<_> = [&output, queries, keys, values].map(buffer).into_iter().chain(counts).collect();
        // SAFETY: the shapes are checked above.
        unsafe { self.stream.launch(&self.kernels.sequence_attention, sequences * heads * lanes, &arguments) }?;
        Ok(output)
    }
}
