//! Times one shape, and leaves what the peer needs in order to do the same work and be checked.

use std::{fs, path::PathBuf, time::Instant};

use rayon::prelude::*;
use spoor_engine::synthetic;
use spoor_kernels::{Backend, cpu::Matrix};
use spoor_model::{
    Model, Shape,
    inference::{Answer, Input, Stage},
};

use crate::{Choice, models};

pub const EDGES_PER_NODE: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    part: Part,
    #[command(flatten)]
    case: Case,
    /// Send the graph this many times in one batch.
    #[arg(long, default_value_t = 1)]
    snapshots: usize,
    /// Where to write the weights, the graph and the first answer.
    #[arg(long, value_name = "DIRECTORY")]
    export: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Case {
    #[arg(long)]
    pub model: models::Size,
    #[arg(long, value_parser = clap::value_parser!(u32).range(2..))]
    pub nodes: u32,
    #[arg(long, default_value = "f32")]
    pub backend: Choice,
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Repeat for this long, and report the best.
    #[arg(long, default_value_t = 1.0)]
    pub seconds: f64,
}

impl Case {
    pub fn degrees(&self) -> Vec<u32> {
        synthetic::skewed_degrees(self.nodes as usize, EDGES_PER_NODE, self.seed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// Scores, softmax and weighted sums, from queries, keys and values.
    Attention,
    /// Both attention layers with their products: the whole model but for the temporal encoder.
    Layers,
    /// The whole model, for every host.
    Forward,
    /// The first layer, which is what a sweep runs for every host.
    Embed,
}

pub fn best_seconds(budget: f64, mut work: impl FnMut()) -> f64 {
    let (start, mut best) = (Instant::now(), f64::INFINITY);
    while best.is_infinite() || start.elapsed().as_secs_f64() < budget {
        let lap = Instant::now();
        work();
        best = best.min(lap.elapsed().as_secs_f64());
    }
    best
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (mut model, degrees) = (args.case.model.model()?, args.case.degrees());
    if args.part == Part::Layers {
        let mut card = model.card().clone();
        card.shape.parts.temporal = false;
        model = Model::new(card.shape, card.operating, model.parameters().clone())?;
    }
    let (seconds, answer) = match args.part {
        Part::Attention => time_attention(&args.case, model.card().shape, &degrees)?,
        _ => time_model(args, &model, &degrees)?,
    };
    if let Some(directory) = &args.export {
        fs::write(directory.join("model.safetensors"), model.to_bytes())?;
        fs::write(directory.join("offsets.u32"), bytemuck::cast_slice(&synthetic::offsets(&degrees)))?;
        let Answer { embeddings, logits, behaviours, attention } = answer;
        let pattern = synthetic::pattern(args.case.seed);
        for (name, values) in [
            ("pattern", pattern),
            ("embeddings", embeddings),
            ("logits", logits),
            ("behaviours", behaviours),
            ("attention", attention),
        ] {
            fs::write(directory.join(format!("{name}.f32")), bytemuck::cast_slice(&values))?;
        }
    }
    println!("{}", serde_json::json!({ "ms": seconds * 1e3 }));
    Ok(())
}

fn time_model(args: &Args, model: &Model, degrees: &[u32]) -> anyhow::Result<(f64, Answer)> {
    let engine = models::engine(model, args.case.backend)?;
    let (shape, stage) = (model.card().shape, if args.part == Part::Embed { Stage::Embed } else { Stage::Score });
    let requests = vec![synthetic::request(shape, degrees, args.case.seed); args.snapshots];
    let inputs: Vec<Input> =
        requests.iter().map(|r| if stage == Stage::Embed { (&r.graph).into() } else { r.into() }).collect();
    // The first call packs the weights. On a GPU it also grows the pool of memory, and loads kernels for each shape.
    engine.answer_all(
        stage,
        &if args.case.backend == Choice::Cuda { inputs.clone() } else { vec![inputs[0].piece(0..1)] },
    )?;
    let mut answers = Ok(Vec::new());
    let seconds = best_seconds(args.case.seconds, || answers = engine.answer_all(stage, &inputs));
    Ok((seconds, answers?.swap_remove(0)))
}

/// Queries, keys and values are the pattern from 0, 1000 and 2000 on. They lie ready in tiles, as the peer's do.
fn time_attention(case: &Case, shape: Shape, degrees: &[u32]) -> anyhow::Result<(f64, Answer)> {
    let (cpu, width, pattern) = (case.backend.cpu()?, shape.graph_width, synthetic::pattern(case.seed));
    let offsets = synthetic::offsets(degrees);
    let mut first = 0;
    let mut tiles = Vec::new();
    for piece in (Input { offsets: &offsets, ..Input::default() }).cut(1024) {
        let matrix =
            |start, row, rows| Matrix::new(synthetic::repeat(&pattern, start + row * width, rows * width), width);
        let [keys, values] = [1000, 2000].map(|start| matrix(start, piece.offsets[0] as usize, piece.edge_count()));
        let Ok(adjacency) = cpu.adjacency(&piece.offsets_from_zero());
        tiles.push((matrix(0, first, piece.host_count()), keys, values, adjacency));
        first += piece.host_count();
    }
    let mut answers = Vec::new();
    let mut pass = || {
        answers.clear();
        let answer = |(queries, keys, values, adjacency): &_| {
            let Ok((output, weights)) = cpu.graph_attention(queries, keys, values, adjacency, shape.heads);
            Answer { embeddings: output.into_values(), attention: weights.into_values(), ..Answer::default() }
        };
        answers.par_extend(tiles.par_iter().map(answer));
    };
    pass();
    let seconds = best_seconds(case.seconds, pass);
    Ok((seconds, Answer::join(answers)))
}
