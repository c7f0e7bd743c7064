//! The share of recent conversations that each of the graph's limits has left out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spoor_settings::DetectionSettings;
use spoor_text::name_of;

use crate::{clock::STEPS_PER_HOUR, drops::Dropped};

/// The shares are those of about the last hour with traffic.
const KEPT_EACH_STEP: f64 = 1.0 - 1.0 / STEPS_PER_HOUR as f64;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LeftOut {
    /// The `maxNodes` and `maxEdges` under which this was counted.
    limits: (u32, u32),
    /// These two fade.
    conversations: f64,
    by_limit: BTreeMap<Dropped, f64>,
}

impl LeftOut {
    /// What was counted under other limits says nothing of these.
    pub fn set_limits(&mut self, settings: &DetectionSettings) {
        let limits = (settings.max_nodes, settings.max_edges);
        if self.limits != limits {
            *self = Self { limits, ..Self::default() };
        }
    }

    #[inline]
    pub fn note(&mut self, dropped: Option<Dropped>) {
        use Dropped::{EdgeLimit, FanOutLimit, NewcomerLimit, NodeLimit};
        self.conversations += 1.0;
        if let Some(limit @ (NodeLimit | EdgeLimit | NewcomerLimit | FanOutLimit)) = dropped {
            *self.by_limit.entry(limit).or_default() += 1.0;
        }
    }

    /// Follows a step that had traffic.
    pub fn close_step(&mut self) {
        self.conversations *= KEPT_EACH_STEP;
        self.by_limit.retain(|_, count| {
            *count *= KEPT_EACH_STEP;
            *count >= 0.5
        });
    }

    pub fn shares(&self) -> BTreeMap<String, f32> {
        self.by_limit.iter().map(|(limit, count)| (name_of(limit), (count / self.conversations) as f32)).collect()
    }
}
