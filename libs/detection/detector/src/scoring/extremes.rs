//! The most that any edge of this tenant has done. The model cannot score what training never showed it, so an edge
//! that goes far beyond is put before an analyst whatever its score.

use serde::{Deserialize, Serialize};
use spoor_findings::FeatureRows;
use spoor_model::features::EdgeFeature as F;

use crate::checkpoint::{CheckpointError, Chunk, SectionWriter, Stored};

const WATCHED: [F; 6] = [F::OpenedHour, F::OpenedDay, F::SentHour, F::SentDay, F::ReceivedDay, F::SentDayExcess];
/// In the features' logarithmic units: some three to six times the old extreme.
const FAR_BEYOND: f32 = 0.3;
const DAILY_FADE: f32 = 0.02;
/// With fewer days behind it, a tenant sets a new extreme all the time.
const MIN_DAYS: u32 = 2;

/// A row for edges that lead outside, and one for the others.
type Sides = [[f32; WATCHED.len()]; 2];

#[derive(Default)]
pub(crate) struct Extremes {
    today: Sides,
    earlier: Sides,
    days: u32,
}

fn side(edge: &[f32]) -> usize {
    usize::from(!F::ToOutside.is_set(edge))
}

impl Extremes {
    pub fn note(&mut self, edge: &[f32]) {
        // Something that is under review must not raise the bar for its own next instance.
        if self.are_exceeded_by(edge) {
            return;
        }
        for (most, feature) in self.today[side(edge)].iter_mut().zip(WATCHED) {
            *most = most.max(edge[feature as usize]);
        }
    }

    pub fn close_day(&mut self) {
        for (earlier, today) in self.earlier.as_flattened_mut().iter_mut().zip(self.today.as_flattened_mut()) {
            *earlier = (*earlier - DAILY_FADE).max(std::mem::take(today));
        }
        self.days += 1;
    }

    pub fn are_exceeded_by(&self, edge: &[f32]) -> bool {
        let mut extremes = self.earlier[side(edge)].iter().zip(WATCHED);
        self.days >= MIN_DAYS && extremes.any(|(most, feature)| edge[feature as usize] > most + FAR_BEYOND)
    }
}

#[derive(Serialize, Deserialize)]
struct StoredExtremes {
    today: FeatureRows,
    earlier: FeatureRows,
    days: u32,
}

impl Stored for Extremes {
    fn write(&self, section: &mut SectionWriter) -> Result<(), CheckpointError> {
        let named = |sides: &Sides| FeatureRows::new(&WATCHED.map(F::name), sides.iter().map(|side| &side[..]));
        section.document(
            "extremes",
            &StoredExtremes { today: named(&self.today), earlier: named(&self.earlier), days: self.days },
        )
    }

    fn read(&mut self, chunk: Chunk) -> Result<(), CheckpointError> {
        if chunk.part() != "extremes" {
            return Ok(());
        }
        let stored: StoredExtremes = chunk.document()?;
        let names = WATCHED.map(F::name);
        for (sides, rows) in [(&mut self.today, &stored.today), (&mut self.earlier, &stored.earlier)] {
            for (side, row) in sides.iter_mut().zip(rows.project(&names)) {
                side.copy_from_slice(&row);
            }
        }
        // Every edge would exceed the extreme of a feature that is newly watched, so the days to learn it begin again.
        self.days = if names.iter().all(|name| stored.earlier.has_feature(name)) { stored.days } else { 0 };
        Ok(())
    }
}
