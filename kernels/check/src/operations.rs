//! Runs every operation on awkward shapes: no rows, odd widths, empty neighbourhoods, hubs and steep scores.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_engine::synthetic;
use spoor_kernels::{Backend, Finish};

pub struct Outcome {
    pub operation: &'static str,
    pub shape: String,
    pub values: Vec<f32>,
}

/// The inputs are the same for every back end.
pub fn run_all<B: Backend>(backend: &B) -> Result<Vec<Outcome>, B::Error> {
    let mut run = Run { backend, rng: Xoshiro256PlusPlus::seed_from_u64(1), outcomes: Vec::new() };
    for (depth, columns) in [(1, 1), (53, 64), (64, 13), (64, 1), (77, 32), (32, 512), (7, 21), (845, 67), (832, 1)] {
        for rows in [0, 1, 7, 31] {
            run.products(rows, depth, columns)?;
        }
    }
    for (width, heads) in [(64, 8), (32, 8), (21, 3), (1, 1), (50, 10), (832, 8), (960, 8)] {
        run.rows(width)?;
        for degrees in [&[0, 1, 7, 0, 64, 65, 3][..], &[0, 0], &[203]] {
            run.edges(width, heads, degrees, 3.0)?;
        }
        run.edges(width, heads, &[5, 130], 12.0)?;
        for (length, asking) in [(12, 12), (12, 1), (5, 5)] {
            run.sequences(width, heads, length, asking)?;
        }
    }
    run.attention(64, 8, &[2, 50_000, 0], 3.0)?;
    // More than the CUDA back end stages at once.
    let long = run.random(150_001, 64, 1.0)?;
    run.keep("copy", "150001×64".into(), long)?;
    Ok(run.outcomes)
}

struct Run<'a, B> {
    backend: &'a B,
    rng: Xoshiro256PlusPlus,
    outcomes: Vec<Outcome>,
}

impl<B: Backend> Run<'_, B> {
    fn random(&mut self, rows: usize, columns: usize, bound: f32) -> Result<B::Matrix, B::Error> {
        let values: Vec<f32> = (0..rows * columns).map(|_| self.rng.random_range(-bound..bound)).collect();
        self.backend.matrix(&values, columns)
    }

    fn keep(&mut self, operation: &'static str, shape: String, matrix: B::Matrix) -> Result<(), B::Error> {
        self.outcomes.push(Outcome { operation, shape, values: self.backend.values(matrix)? });
        Ok(())
    }

    fn products(&mut self, rows: usize, depth: usize, columns: usize) -> Result<(), B::Error> {
        let (input, weight) =
            (self.random(rows, depth, 1.0)?, self.random(depth, columns, (depth as f32).sqrt().recip())?);
        // The offset keeps a lone value from being near zero, where no error is small beside it.
        let bias =
            self.backend.add(self.random(1, columns, 1.0)?, &self.backend.matrix(&vec![2.0; columns], columns)?)?;
        for (onto, relu) in [(false, false), (false, true), (true, false), (true, true)] {
            let onto = onto.then(|| self.random(rows, columns, if rows > 1 { 6.0 } else { 0.5 })).transpose()?;
            let shape = format!("{rows}×{depth}×{columns}, onto {}, relu {relu}", onto.is_some());
            let output = self.backend.fused_linear(&input, &weight, &bias, Finish { dropout: 0.0, onto, relu })?;
            self.keep("linear", shape, output)?;
        }
        Ok(())
    }

    fn rows(&mut self, width: usize) -> Result<(), B::Error> {
        let (b, shape) = (self.backend, format!("15×{width}"));
        let (scale, shift) = (self.random(1, width, 2.0)?, self.random(1, width, 2.0)?);
        let input = self.random(15, width, 3.0)?;
        self.keep("layer_norm", shape.clone(), b.layer_norm(&input, &scale, &shift)?)?;
        let other = self.random(15, width, 3.0)?;
        self.keep("layer_norm", shape.clone(), b.add_and_norm(other, &input, &scale, &shift)?)?;
        for rows in [1, 15] {
            let (mean, deviation) = (self.random(rows, width, 1.0)?, b.relu(self.random(rows, width, 1.0)?)?);
            self.keep("adaptive_norm", shape.clone(), b.adaptive_norm(&input, &mean, &deviation, &scale, &shift)?)?;
        }
        for rows in [1, 5, 15] {
            let sum = b.add(self.random(15, width, 1.0)?, &self.random(rows, width, 1.0)?)?;
            self.keep("add, scale, relu", shape.clone(), b.relu(b.scale(sum, -1.5)?)?)?;
        }
        self.keep("last_rows", shape, b.last_rows(&input, 5)?)
    }

    fn edges(&mut self, width: usize, heads: usize, degrees: &[u32], bound: f32) -> Result<(), B::Error> {
        let (b, shape) = (self.backend, format!("width {width}, degrees {degrees:?}"));
        let (graph, edges) = (b.adjacency(&synthetic::offsets(degrees))?, degrees.iter().sum::<u32>() as usize);
        let (nodes, residual) = (self.random(degrees.len(), width, 1.0)?, self.random(edges, width, 1.0)?);
        let active = b.activate_edges(self.random(edges, width, 1.0)?, &nodes, &graph, Some(&residual))?;
        self.keep("activate_edges", shape, b.activate_edges(active, &nodes, &graph, None)?)?;
        self.attention(width, heads, degrees, bound)
    }

    fn attention(&mut self, width: usize, heads: usize, degrees: &[u32], bound: f32) -> Result<(), B::Error> {
        let (b, shape) = (self.backend, format!("width {width}, degrees {degrees:?}, values to {bound}"));
        let (graph, edges) = (b.adjacency(&synthetic::offsets(degrees))?, degrees.iter().sum::<u32>() as usize);
        let (queries, keys) = (self.random(degrees.len(), width, bound)?, self.random(edges, width, bound)?);
        let (output, weights) = b.graph_attention(&queries, &keys, &self.random(edges, width, 1.0)?, &graph, heads)?;
        self.keep("graph_attention", shape.clone(), output)?;
        self.keep("graph_attention", shape, weights)
    }

    fn sequences(&mut self, width: usize, heads: usize, length: usize, asking: usize) -> Result<(), B::Error> {
        let (queries, keys) = (self.random(3 * asking, width, 3.0)?, self.random(3 * length, width, 3.0)?);
        let values = self.random(3 * length, width, 1.0)?;
        let output = self.backend.sequence_attention(&queries, &keys, &values, length, heads)?;
        self.keep("sequence_attention", format!("width {width}, {asking} over {length}"), output)
    }
}
