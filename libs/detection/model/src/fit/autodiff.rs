//! The training back end: the same operations on candle's tensors, which record their gradients.

use std::cell::RefCell;

use candle_core::{D, DType, Device, Error, Result, Tensor};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_kernels::Backend;

use super::affine::{affine, product};

pub struct Autodiff {
    device: Device,
    /// Draws dropout masks and noise; without it both are off. Candle's own CPU generator cannot be seeded.
    noise: Option<RefCell<Xoshiro256PlusPlus>>,
}

pub struct Adjacency {
    offsets: Vec<u32>,
    /// The node of each edge.
    owners: Tensor,
}

impl Autodiff {
    /// On the CPU.
    pub fn new(noise_seed: Option<u64>) -> Self {
        Self::on(&Device::Cpu, noise_seed)
    }

    pub fn on(device: &Device, noise_seed: Option<u64>) -> Self {
        let noise = noise_seed.map(|seed| RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed)));
        Self { device: device.clone(), noise }
    }

    /// A tensor of the same shape, each value made from a uniform draw.
    fn draw(&self, like: &Tensor, value: impl Fn(f32) -> f32) -> Result<Option<Tensor>> {
        let Some(rng) = &self.noise else { return Ok(None) };
        let mut rng = rng.borrow_mut();
        Tensor::from_iter((0..like.elem_count()).map(|_| value(rng.random())), &self.device)?
            .reshape(like.shape())
            .map(Some)
    }

    /// Repeats one row. Candle reduces a broadcast's gradient element by element, and a product is many times faster.
    fn repeat_row(&self, row: &Tensor, rows: usize) -> Result<Tensor> {
        product(&Tensor::ones((rows, 1), DType::F32, &self.device)?, row)
    }

    /// Multiplying by this sums each head's columns; multiplying by its transpose repeats a head's value over them.
    fn head_sums(&self, width: usize, heads: usize) -> Result<Tensor> {
        let values = (0..width * heads).map(|i| f32::from(i / heads / (width / heads) == i % heads));
        Tensor::from_iter(values, &self.device)?.reshape((width, heads))
    }

    fn scale_and_shift(&self, input: Tensor, scale: &Tensor, shift: &Tensor) -> Result<Tensor> {
        let rows = input.dim(0)?;
        (input * self.repeat_row(scale, rows)?)? + self.repeat_row(shift, rows)?
    }
}

impl Backend for Autodiff {
    type Matrix = Tensor;
    type Adjacency = Adjacency;
    type Error = Error;

    fn matrix(&self, values: &[f32], columns: usize) -> Result<Tensor> {
        Tensor::from_slice(values, (values.len() / columns, columns), &self.device)
    }

    fn values(&self, matrix: Tensor) -> Result<Vec<f32>> {
        matrix.flatten_all()?.to_vec1()
    }

    fn adjacency(&self, offsets: &[u32]) -> Result<Adjacency> {
        let owners = offsets.windows(2).zip(0_u32..).flat_map(|(span, node)| (span[0]..span[1]).map(move |_| node));
        Ok(Adjacency { offsets: offsets.to_vec(), owners: Tensor::from_iter(owners, &self.device)? })
    }

    fn linear(&self, input: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> {
        affine(input, weight, bias)
    }

    fn add(&self, left: Tensor, right: &Tensor) -> Result<Tensor> {
        match left.dim(0)? / right.dim(0)? {
            1 => left + right,
            times => left + right.repeat((times, 1))?,
        }
    }

    fn activate_edges(
        &self,
        edges: Tensor,
        nodes: &Tensor,
        adjacency: &Adjacency,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let edges = (edges + nodes.index_select(&adjacency.owners, 0)?)?.relu()?;
        match residual {
            Some(residual) => edges + residual,
            None => Ok(edges),
        }
    }

    fn scale(&self, matrix: Tensor, factor: f32) -> Result<Tensor> {
        matrix * f64::from(factor)
    }

    fn relu(&self, matrix: Tensor) -> Result<Tensor> {
        matrix.relu()
    }

    fn dropout(&self, matrix: Tensor, rate: f32) -> Result<Tensor> {
        self.draw(&matrix, |uniform| f32::from(uniform >= rate) / (1.0 - rate))?
            .map_or(Ok(matrix.clone()), |mask| matrix * mask)
    }

    fn jitter(&self, matrix: Tensor, bound: f32) -> Result<Tensor> {
        self.draw(&matrix, |uniform| bound * (2.0 * uniform - 1.0))?.map_or(Ok(matrix.clone()), |noise| matrix + noise)
    }

    fn layer_norm(&self, input: &Tensor, scale: &Tensor, shift: &Tensor) -> Result<Tensor> {
        let width = input.dim(1)?;
        let average = Tensor::from_vec(vec![1.0 / width as f32; width], (width, 1), &self.device)?;
        let spread = Tensor::ones((1, width), DType::F32, &self.device)?;
        let centred = (input - product(&product(input, &average)?, &spread)?)?;
        let variance = product(&centred.sqr()?, &average)?;
        let deviation = product(&(variance + f64::from(Self::LAYER_NORM_EPSILON))?.sqrt()?, &spread)?;
        self.scale_and_shift((centred / deviation)?, scale, shift)
    }

    fn adaptive_norm(
        &self,
        input: &Tensor,
        mean: &Tensor,
        deviation: &Tensor,
        scale: &Tensor,
        shift: &Tensor,
    ) -> Result<Tensor> {
        let normalised = input.broadcast_sub(mean)?.broadcast_div(&(deviation + f64::from(Self::DEVIATION_FLOOR))?)?;
        self.scale_and_shift(normalised, scale, shift)
    }

    fn graph_attention(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
        adjacency: &Adjacency,
        heads: usize,
    ) -> Result<(Tensor, Tensor)> {
        let ((nodes, width), owners) = (queries.dims2()?, &adjacency.owners);
        let head_sums = self.head_sums(width, heads)?;
        let scores =
            (product(&(queries.index_select(owners, 0)? * keys)?, &head_sums)? / ((width / heads) as f64).sqrt())?;

        // Softmax does not depend on what is subtracted, so the maxima need no gradient.
        let mut maxima = self.values(scores.clone())?;
        for span in adjacency.offsets.windows(2) {
            let rows = &mut maxima[span[0] as usize * heads..span[1] as usize * heads];
            for head in 0..heads {
                let most = rows.iter().skip(head).step_by(heads).copied().fold(f32::MIN, f32::max);
                for value in rows.iter_mut().skip(head).step_by(heads) {
                    *value = most;
                }
            }
        }
        let exponentials = (scores - self.matrix(&maxima, heads)?)?.exp()?;
        let totals = Tensor::zeros((nodes, heads), DType::F32, &self.device)?.index_add(owners, &exponentials, 0)?;
        let weights = (exponentials / totals.index_select(owners, 0)?)?;
        let weighted = (product(&weights, &head_sums.t()?)? * values)?;
        Ok((queries.zeros_like()?.index_add(owners, &weighted, 0)?, weights.mean_keepdim(1)?))
    }

    fn sequence_attention(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
        length: usize,
        heads: usize,
    ) -> Result<Tensor> {
        let (sequences, size) = (keys.dim(0)? / length, keys.dim(1)? / heads);
        let by_head = |x: &Tensor| x.reshape((sequences, (), heads, size))?.transpose(1, 2)?.contiguous();
        let scores = by_head(&(queries / (size as f64).sqrt())?)?.matmul(&by_head(keys)?.t()?)?;
        let exponentials =
            scores.broadcast_sub(&scores.detach().max_keepdim(D::Minus1)?)?.exp()?.reshape(((), length))?;
        let totals = product(&exponentials, &Tensor::ones((length, length), DType::F32, &self.device)?)?;
        let weights = (exponentials / totals)?.reshape(scores.shape())?;
        weights.matmul(&by_head(values)?)?.transpose(1, 2)?.reshape(queries.shape())
    }

    fn last_rows(&self, matrix: &Tensor, length: usize) -> Result<Tensor> {
        let rows = Tensor::arange_step(length as u32 - 1, matrix.dim(0)? as u32, length as u32, &self.device)?;
        matrix.index_select(&rows, 0)
    }
}
