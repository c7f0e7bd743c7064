//! The most that any edge of this tenant has done. The model cannot score what training never showed it, so an edge
//! that goes far beyond is put before an analyst whatever its score.

use serde::{Deserialize, Serialize};
use spoor_model::features::EdgeFeature as F;

const WATCHED: [F; 6] = [F::OpenedHour, F::OpenedDay, F::SentHour, F::SentDay, F::ReceivedDay, F::SentDayExcess];
/// In the features' logarithmic units: some three to six times the old extreme.
const FAR_BEYOND: f32 = 0.3;
const DAILY_FADE: f32 = 0.02;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Extremes {
    /// For edges that lead outside, and for the others.
    today: [[f32; WATCHED.len()]; 2],
    earlier: [[f32; WATCHED.len()]; 2],
    days: u32,
}

fn side(edge: &[f32]) -> usize {
    usize::from(edge[F::ToOutside as usize] == 0.0)
}

impl Extremes {
    pub fn note(&mut self, edge: &[f32]) {
        // Something that is under review must not raise the bar for its own next instance.
        if !self.are_exceeded_by(edge) {
            self.today[side(edge)]
                .iter_mut()
                .zip(WATCHED)
                .for_each(|(most, feature)| *most = most.max(edge[feature as usize]));
        }
    }

    pub fn close_day(&mut self) {
        for (earlier, today) in self.earlier.as_flattened_mut().iter_mut().zip(self.today.as_flattened_mut()) {
            *earlier = (*earlier - DAILY_FADE).max(std::mem::take(today));
        }
        self.days += 1;
    }

    pub fn are_exceeded_by(&self, edge: &[f32]) -> bool {
        self.days >= 2
            && self.earlier[side(edge)]
                .iter()
                .zip(WATCHED)
                .any(|(most, feature)| edge[feature as usize] > most + FAR_BEYOND)
    }
}
