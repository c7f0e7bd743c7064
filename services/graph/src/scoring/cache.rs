//! Embeddings kept between steps, so that only changed hosts are computed again.

use serde::{Deserialize, Serialize};
use spoor_model::{Shape, features::CLASSES};

use crate::clock::STEPS_PER_DAY;

/// The share of a new embedding in the blended one.
const BLEND: f32 = 0.3;

/// One embedding for each of the last steps.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    rows: Vec<f32>,
    steps: [Option<i64>; Shape::STEPS],
}

impl History {
    pub fn put(&mut self, step: i64, embedding: &[f32]) {
        let slot = step.rem_euclid(Shape::STEPS as i64) as usize;
        self.rows.resize(Shape::STEPS * embedding.len(), 0.0);
        self.rows[slot * embedding.len()..][..embedding.len()].copy_from_slice(embedding);
        self.steps[slot] = Some(step);
    }

    /// Appends the steps up to `step`, oldest first, with zeros for idle ones.
    pub fn write(&self, step: i64, width: usize, output: &mut Vec<f32>) {
        for step in step + 1 - Shape::STEPS as i64..=step {
            let slot = step.rem_euclid(Shape::STEPS as i64) as usize;
            if self.steps[slot] == Some(step) {
                output.extend(&self.rows[slot * width..][..width]);
            } else {
                output.resize(output.len() + width, 0.0);
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cached {
    pub history: History,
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
