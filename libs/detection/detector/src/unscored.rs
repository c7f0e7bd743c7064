//! The conversations that have no internal end: their share, and the ranges that would bring them in.

use std::{
    collections::{BTreeMap, VecDeque},
    net::IpAddr,
};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{
    clock::STEPS_PER_HOUR,
    conversations::{Conversation, Direction},
};

/// The share is that of about the last six hours with traffic.
const KEPT_EACH_STEP: f64 = 1.0 - 1.0 / (6 * STEPS_PER_HOUR) as f64;
const MAX_SAMPLES: usize = 256;
const MAX_SUGGESTIONS: usize = 8;
/// A network's hosts are mostly clients, so a range of servers is suggested only if it explains several times as much.
const CLIENT_VOTES: usize = 4;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Unscored {
    /// The named ranges under which all this was counted.
    named: Vec<IpNet>,
    /// These two fade.
    conversations: f64,
    unscored: f64,
    /// The subnets of the client and of the server, for some of the latest.
    samples: VecDeque<(IpNet, IpNet)>,
    since_sample: u64,
    has_new_samples: bool,
    suggestions: Vec<IpNet>,
}

fn subnet(address: IpAddr) -> IpNet {
    IpNet::new_assert(address, if address.is_ipv4() { 24 } else { 64 }).trunc()
}

impl Unscored {
    /// What was counted under other ranges says nothing of these.
    pub fn set_ranges(&mut self, named: &[IpNet]) {
        if self.named != named {
            *self = Self { named: named.to_vec(), ..Self::default() };
        }
    }

    #[inline]
    pub fn note(&mut self, conversation: &Conversation, direction: Direction) {
        self.conversations += 1.0;
        if direction == Direction::Transit {
            self.note_unscored(conversation);
        }
    }

    fn note_unscored(&mut self, conversation: &Conversation) {
        self.unscored += 1.0;
        self.since_sample += 1;
        // So spaced, the samples span as much time as the share does.
        if self.since_sample < self.unscored as u64 / MAX_SAMPLES as u64 {
            return;
        }
        self.since_sample = 0;
        if self.samples.len() >= MAX_SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back((subnet(conversation.client), subnet(conversation.server)));
        self.has_new_samples = true;
        if self.samples.len() < MAX_SAMPLES {
            self.update_suggestions();
        }
    }

    /// Follows a step that had traffic.
    pub fn close_step(&mut self) {
        self.conversations *= KEPT_EACH_STEP;
        self.unscored *= KEPT_EACH_STEP;
    }

    /// Picks the subnet that explains the most samples, again and again, until all are explained.
    pub fn update_suggestions(&mut self) {
        if !std::mem::take(&mut self.has_new_samples) {
            return;
        }
        let mut unexplained = Vec::from(self.samples.clone());
        self.suggestions.clear();
        while self.suggestions.len() < MAX_SUGGESTIONS {
            let mut votes: BTreeMap<IpNet, usize> = BTreeMap::new();
            for &(client, server) in &unexplained {
                *votes.entry(client).or_default() += CLIENT_VOTES;
                *votes.entry(server).or_default() += 1;
            }
            let Some((best, _)) = votes.into_iter().max_by_key(|&(_, votes)| votes) else { break };
            unexplained.retain(|&(client, server)| client != best && server != best);
            self.suggestions.push(best);
        }
    }

    pub fn share(&self) -> f32 {
        if self.conversations > 0.0 { (self.unscored / self.conversations) as f32 } else { 0.0 }
    }

    pub fn suggestions(&self) -> Vec<String> {
        self.suggestions.iter().map(IpNet::to_string).collect()
    }
}
