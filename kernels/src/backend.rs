/// What follows a product in [`Backend::fused_linear`], in this order.
pub struct Finish<M> {
    /// See [`Backend::dropout`].
    pub dropout: f32,
    /// Added to the product, whose shape it has.
    pub onto: Option<M>,
    pub relu: bool,
}

impl<M> Finish<M> {
    pub const NOTHING: Self = Self { dropout: 0.0, onto: None, relu: false };
    pub const RELU: Self = Self { dropout: 0.0, onto: None, relu: true };

    pub fn onto(matrix: M) -> Self {
        Self { dropout: 0.0, onto: Some(matrix), relu: false }
    }
}

/// The operations that a forward pass may use. Matrices are two-dimensional, row-major `f32`.
///
/// Shapes are the caller's responsibility: requests are validated before they reach a back end.
pub trait Backend {
    type Matrix;
    /// Which run of edge rows belongs to each node.
    type Adjacency;
    type Error;

    /// Added to the deviation in [`Backend::adaptive_norm`]. Features are of order one, and some never vary in a
    /// tenant, so it is large enough to keep their first change finite.
    const DEVIATION_FLOOR: f32 = 0.25;
    const LAYER_NORM_EPSILON: f32 = 1e-5;

    fn matrix(&self, values: &[f32], columns: usize) -> Result<Self::Matrix, Self::Error>;

    fn values(&self, matrix: Self::Matrix) -> Result<Vec<f32>, Self::Error>;

    /// Node `i` owns the edge rows `offsets[i]..offsets[i + 1]`.
    fn adjacency(&self, offsets: &[u32]) -> Result<Self::Adjacency, Self::Error>;

    /// `input · weight + bias`, where `bias` is one row.
    fn linear(
        &self,
        input: &Self::Matrix,
        weight: &Self::Matrix,
        bias: &Self::Matrix,
    ) -> Result<Self::Matrix, Self::Error>;

    /// `left + right`, with `right` repeated downwards if it has fewer rows.
    fn add(&self, left: Self::Matrix, right: &Self::Matrix) -> Result<Self::Matrix, Self::Error>;

    /// `relu(edges + their nodes' rows) + residual`.
    fn activate_edges(
        &self,
        edges: Self::Matrix,
        nodes: &Self::Matrix,
        adjacency: &Self::Adjacency,
        residual: Option<&Self::Matrix>,
    ) -> Result<Self::Matrix, Self::Error>;

    fn scale(&self, matrix: Self::Matrix, factor: f32) -> Result<Self::Matrix, Self::Error>;

    fn relu(&self, matrix: Self::Matrix) -> Result<Self::Matrix, Self::Error>;

    /// The identity, except while training.
    fn dropout(&self, matrix: Self::Matrix, _rate: f32) -> Result<Self::Matrix, Self::Error> {
        Ok(matrix)
    }

    /// The identity, except while training, when it adds uniform noise within `bound`.
    fn jitter(&self, matrix: Self::Matrix, _bound: f32) -> Result<Self::Matrix, Self::Error> {
        Ok(matrix)
    }

    fn layer_norm(
        &self,
        input: &Self::Matrix,
        scale: &Self::Matrix,
        shift: &Self::Matrix,
    ) -> Result<Self::Matrix, Self::Error>;

    /// `(input − mean) / (deviation + ε) · scale + shift`. The statistics are one row, or one for each input row.
    fn adaptive_norm(
        &self,
        input: &Self::Matrix,
        mean: &Self::Matrix,
        deviation: &Self::Matrix,
        scale: &Self::Matrix,
        shift: &Self::Matrix,
    ) -> Result<Self::Matrix, Self::Error>;

    /// Multi-head attention of each node's query over its edges' keys and values. Returns a row for each node (zeros
    /// where it has no edge), and a column with each edge's weight averaged over heads.
    fn graph_attention(
        &self,
        queries: &Self::Matrix,
        keys: &Self::Matrix,
        values: &Self::Matrix,
        adjacency: &Self::Adjacency,
        heads: usize,
    ) -> Result<(Self::Matrix, Self::Matrix), Self::Error>;

    /// Multi-head attention within sequences of `length` keys. The queries are divided evenly between the sequences.
    fn sequence_attention(
        &self,
        queries: &Self::Matrix,
        keys: &Self::Matrix,
        values: &Self::Matrix,
        length: usize,
        heads: usize,
    ) -> Result<Self::Matrix, Self::Error>;

    /// The last row of each sequence of `length` rows.
    fn last_rows(&self, matrix: &Self::Matrix, length: usize) -> Result<Self::Matrix, Self::Error>;

    // The rest are defined by the operations above. A back end overrides them to pass over memory once.

    fn fused_linear(
        &self,
        input: &Self::Matrix,
        weight: &Self::Matrix,
        bias: &Self::Matrix,
        finish: Finish<Self::Matrix>,
    ) -> Result<Self::Matrix, Self::Error> {
        let mut output = self.linear(input, weight, bias)?;
        if finish.dropout > 0.0 {
            output = self.dropout(output, finish.dropout)?;
        }
        if let Some(onto) = finish.onto {
            output = self.add(onto, &output)?;
        }
        if finish.relu { self.relu(output) } else { Ok(output) }
    }

    /// The layer norm of `input + residual`, which have one shape.
    fn add_and_norm(
        &self,
        input: Self::Matrix,
        residual: &Self::Matrix,
        scale: &Self::Matrix,
        shift: &Self::Matrix,
    ) -> Result<Self::Matrix, Self::Error> {
        self.layer_norm(&self.add(input, residual)?, scale, shift)
    }
}
