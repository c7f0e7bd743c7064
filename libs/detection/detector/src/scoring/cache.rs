//! Embeddings kept between steps, so that only changed hosts are computed again.

use half::{f16, slice::HalfFloatSliceExt};
use serde::{Deserialize, Serialize};
use spoor_model::{Shape, features::CLASSES};

use crate::{checkpoint::raw, clock::STEPS_PER_DAY};

/// The share of a new embedding in the blended one.
const BLEND: f32 = 0.3;

/// One embedding for each of the last steps that had one, in half precision.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    #[serde(with = "raw")]
    rows: Vec<f16>,
    /// The step of each row, in no order.
    #[serde(with = "raw")]
    steps: Vec<i64>,
}

impl History {
    pub fn put(&mut self, step: i64, embedding: &[f32]) {
        let own = self.steps.iter().position(|&held| held == step);
        let stale = || self.steps.iter().position(|held| held.abs_diff(step) >= Shape::STEPS as u64);
        let row = own.or_else(stale).unwrap_or_else(|| {
            // Room for one, or else for all: growing row by row would leave the allocator full of holes.
            self.rows.reserve_exact(
                if self.steps.is_empty() { 1 } else { Shape::STEPS.saturating_sub(self.steps.len()) } * embedding.len(),
            );
            self.rows.resize(self.rows.len() + embedding.len(), f16::ZERO);
            self.steps.push(step);
            self.steps.len() - 1
        });
        self.rows[row * embedding.len()..][..embedding.len()].convert_from_f32_slice(embedding);
        self.steps[row] = step;
    }

    /// Appends the steps up to `step`, oldest first, with zeros for idle ones.
    pub fn write(&self, step: i64, width: usize, output: &mut Vec<f32>) {
        for step in step + 1 - Shape::STEPS as i64..=step {
            let start = output.len();
            output.resize(start + width, 0.0);
            if let Some(row) = self.steps.iter().position(|&held| held == step) {
                self.rows[row * width..][..width].convert_to_f32_slice(&mut output[start..]);
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cached {
    pub history: History,
    #[serde(with = "raw")]
    blended: Vec<f32>,
    /// Decayed peaks: of the screen's probability, then of each behaviour's.
    standing: [f32; CLASSES],
    step: i64,
}

impl Cached {
    pub fn update(&mut self, step: i64, embedding: &[f32], belief: [f32; CLASSES]) {
        self.history.put(step, embedding);
        if self.blended.is_empty() {
            self.blended.extend(embedding);
        }
        self.blended.iter_mut().zip(embedding).for_each(|(old, new)| *old += BLEND * (new - *old));
        let standing = self.standing(step);
        self.standing = std::array::from_fn(|class| standing[class].max(belief[class]));
        self.step = step;
    }

    /// Reads what [`Self::update`] will, for the reason of [`crate::graph::Graph::look_ahead`].
    pub fn glance(&self) -> impl Sized + use<> {
        (
            self.history.steps.iter().min().copied(),
            self.blended.iter().step_by(16).sum::<f32>(),
            self.standing[0],
            self.step,
        )
    }

    /// It fades over about three days: the pause between one stage of an intrusion and the next.
    pub fn standing(&self, step: i64) -> [f32; CLASSES] {
        let left = ((self.step - step) as f32 / (3 * STEPS_PER_DAY) as f32).exp();
        self.standing.map(|peak| if peak > 1e-4 { peak * left } else { 0.0 })
    }

    /// Appends [`Shape::state_width`] values.
    pub fn write_state(&self, step: i64, output: &mut Vec<f32>) {
        output.extend(&self.blended);
        output.extend(self.standing(step).map(|peak| 3.0 * peak));
    }
}
