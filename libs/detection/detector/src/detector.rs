//! The core of the graph service: flows in, findings out, in event time.

mod backfill;
mod outside;

use std::{
    io::{self, Read, Write},
    net::IpAddr,
};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_findings::{DetectorStatus, Judgement, Phase, Verdict};
use spoor_model::{
    ModelCard,
    inference::{Inference, InferenceError},
};
use spoor_records::{Flow, Host, Observation, PeerName, Time};
use spoor_settings::DetectionSettings;

use crate::{
    CheckpointError, Watcher, checkpoint, clock,
    clock::{Millis, STEP},
    conversations::{Conversation, JOIN_WINDOW, Joiner},
    drops::{Dropped, Drops},
    graph::{Graph, NodeId, look_ahead::LOOK_AHEAD},
    scoring::{Call, Scorer, sweep::SWEEP_SPAN},
};

/// Hours of traffic after which novelty has a baseline to be measured against.
const LEARNING_HOURS: f32 = 48.0;

/// One tenant's detector. It never reads a clock, and its results do not depend on how the flows are cut into slices.
///
/// After an inference error it is in the middle of a step, and must be dropped.
pub struct Detector {
    settings: DetectionSettings,
    card: ModelCard,
    state: State,
    notable: Vec<NodeId>,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    model_digest: String,
    last_flow_end: Option<Time>,
    flows: u64,
    joiner: Joiner,
    graph: Graph,
    scorer: Scorer,
    drops: Drops,
    backfill: Option<backfill::Backfill>,
}

impl State {
    fn apply_verdict(&mut self, verdict: &Verdict) {
        self.scorer.apply_verdict(verdict);
        for host in verdict.hosts.iter().filter(|_| verdict.judgement == Some(Judgement::FalsePositive)) {
            let Some(id) = self.graph.node_id(host) else { continue };
            self.scorer.acquit(id, host);
            self.graph.profile_mut(id).into_iter().for_each(|profile| profile.suspect_until = None);
        }
    }
}

impl Detector {
    pub fn new(settings: DetectionSettings, card: ModelCard) -> Self {
        Self::with_state(State::default(), settings, card)
    }

    /// With other weights, cached embeddings are dropped and everything else that was learned is kept.
    pub fn restore_from(
        mut source: impl Read,
        settings: DetectionSettings,
        card: ModelCard,
    ) -> Result<Self, CheckpointError> {
        Ok(Self::with_state(checkpoint::read(&mut source)?, settings, card))
    }

    pub fn restore(bytes: &[u8], settings: DetectionSettings, card: ModelCard) -> Result<Self, CheckpointError> {
        Self::restore_from(bytes, settings, card)
    }

    fn with_state(mut state: State, settings: DetectionSettings, card: ModelCard) -> Self {
        if state.model_digest != card.digest {
            state.scorer.change_model();
            state.model_digest.clone_from(&card.digest);
        }
        Self { settings, card, state, notable: Vec::new() }
    }

    /// Writes in large blocks, so `target` needs no buffer.
    pub fn write_checkpoint(&self, mut target: impl Write) -> io::Result<()> {
        checkpoint::write(&self.state, &mut target)
    }

    /// This takes as much memory again as the detector. To store it, use [`Self::write_checkpoint`].
    pub fn checkpoint(&self) -> Vec<u8> {
        checkpoint::encode(&self.state)
    }

    /// The one way in for everything that sensors report.
    pub fn observe(
        &mut self,
        observation: &Observation,
        inference: &dyn Inference,
        watcher: &mut dyn Watcher,
    ) -> Result<(), InferenceError> {
        match observation {
            Observation::Flows(flows) => self.take_flows(flows, inference, watcher)?,
            Observation::Backfill(flows) => self.backfill(flows, inference)?,
            Observation::Names(names) => self.learn_names(names),
            Observation::Lease(lease) => self.apply_lease(lease),
            Observation::Tick(now) => self.tick(*now, inference, watcher)?,
        }
        Ok(())
    }

    fn take_flows(
        &mut self,
        flows: &[Flow],
        inference: &dyn Inference,
        watcher: &mut dyn Watcher,
    ) -> Result<(), InferenceError> {
        for (index, flow) in flows.iter().enumerate() {
            if index % LOOK_AHEAD == 0 && self.state.graph.is_large() {
                let next = &flows[index..flows.len().min(index + LOOK_AHEAD)];
                self.state.joiner.look_ahead(next);
                self.state
                    .graph
                    .look_ahead(next, |address| self.settings.internal.iter().any(|range| range.contains(address)));
            }
            if self.is_backfilling(flow.end(), inference)? {
                self.state.drops.count(Dropped::DuringBackfill);
                continue;
            }
            let end = clock::millis(flow.end());
            if self.state.last_flow_end.is_none() {
                self.move_clock(end);
            }
            self.state.last_flow_end = self.state.last_flow_end.max(Some(flow.end()));
            self.advance(end, inference, watcher)?;
            let State { joiner, graph, drops, flows, .. } = &mut self.state;
            *flows += 1;
            if !is_unicast(flow.src_ip) || !is_unicast(flow.dst_ip) || flow.src_ip == flow.dst_ip {
                drops.count(Dropped::NotUnicast);
                continue;
            }
            let known = |site, address, proto, port| graph.is_service(site, address, proto, port);
            // Borrowed, since a copy would wait until the joiner's writes to its large tables have reached the cache.
            if let Some(conversation) = &joiner.push(flow, graph.clock.now, &known, drops) {
                self.record(conversation, inference, watcher)?;
            }
        }
        Ok(())
    }

    /// Says that event time has reached `now`, so that a quiet tenant's step still closes.
    fn tick(&mut self, now: Time, inference: &dyn Inference, watcher: &mut dyn Watcher) -> Result<(), InferenceError> {
        if self.is_backfilling(now, inference)? {
            return Ok(());
        }
        // Before the first flow there is nothing to close, and that flow may be from an old capture.
        if self.state.last_flow_end.is_some() { self.advance(clock::millis(now), inference, watcher) } else { Ok(()) }
    }

    /// Scores what is still open at the end of the input, as if nothing more had happened.
    pub fn finish(&mut self, inference: &dyn Inference, watcher: &mut dyn Watcher) -> Result<(), InferenceError> {
        self.tick(clock::time(self.state.graph.clock.now + JOIN_WINDOW + STEP + SWEEP_SPAN), inference, watcher)
    }

    /// Keeps the names of external addresses, to show in evidence.
    fn learn_names(&mut self, names: &[PeerName]) {
        let is_external = |name: &&PeerName| !self.settings.internal.iter().any(|range| range.contains(&name.address));
        names.iter().filter(is_external).for_each(|name| self.state.graph.peer_names.learn(name.address, &name.name));
    }

    /// Refits the tenant's head. It takes effect from the next score.
    pub fn apply_verdict(&mut self, verdict: &Verdict) {
        self.state.apply_verdict(verdict);
    }

    /// Applies a verdict to a checkpoint, whatever its weights. Also says whether the tenant's head took it.
    pub fn judge_stored(checkpoint: &[u8], verdict: &Verdict) -> Result<(Vec<u8>, bool), CheckpointError> {
        let mut state: State = checkpoint::read(&mut &checkpoint[..])?;
        state.apply_verdict(verdict);
        Ok((checkpoint::encode(&state), !state.scorer.refused_verdicts().contains(&verdict.id)))
    }

    pub fn internal(&self) -> &[IpNet] {
        &self.settings.internal
    }

    pub fn set_internal(&mut self, ranges: Vec<IpNet>) {
        self.settings.internal = ranges;
    }

    pub fn last_flow_end(&self) -> Option<Time> {
        self.state.last_flow_end
    }

    pub fn status(&self) -> DetectorStatus {
        let State { graph, joiner, drops, scorer, flows, last_flow_end, .. } = &self.state;
        let learning_progress = (graph.clock.observed_hours() / LEARNING_HOURS).min(1.0);
        DetectorStatus {
            phase: if learning_progress < 1.0 { Phase::Learning } else { Phase::Detecting },
            learning_progress,
            event_time: last_flow_end.map(|_| clock::time(graph.clock.now)),
            flows: *flows,
            hosts: u64::from(graph.hosts),
            edges: graph.edges.len() as u64,
            dropped: drops.by_name(),
            client_rules: joiner.client_rules(),
            refused_verdicts: scorer.refused_verdicts(),
        }
    }

    /// Runs everything that falls due up to `now`, each at its own time.
    fn advance(
        &mut self,
        now: Millis,
        inference: &dyn Inference,
        watcher: &mut dyn Watcher,
    ) -> Result<(), InferenceError> {
        let now = now.max(self.state.graph.clock.now);
        while let Some(deadline) = self.state.joiner.due(now) {
            self.reach(deadline, inference, watcher)?;
            let State { joiner, graph, .. } = &mut self.state;
            let known = |site, address, proto, port| graph.is_service(site, address, proto, port);
            if let Some(conversation) = joiner.release(graph.clock.now, &known) {
                self.record(&conversation, inference, watcher)?;
            }
        }
        self.reach(now, inference, watcher)
    }

    fn reach(
        &mut self,
        now: Millis,
        inference: &dyn Inference,
        watcher: &mut dyn Watcher,
    ) -> Result<(), InferenceError> {
        let State { graph, scorer, .. } = &mut self.state;
        let step_end = (graph.clock.step + 1) * STEP;
        if now < step_end && scorer.wave_due().is_none() {
            graph.clock.now = graph.clock.now.max(now);
            return Ok(());
        }
        self.sweep_until(now, inference, watcher)?;
        let State { graph, scorer, .. } = &mut self.state;
        // A step without traffic changes nothing, so ticks through a quiet night equal one jump over it.
        if now >= step_end && !graph.active_hosts.is_empty() {
            graph.clock.now = step_end;
            scorer.forget(&graph.shed(&self.settings));
            scorer.begin_sweep(graph);
            self.sweep_until(now, inference, watcher)?;
        }
        self.move_clock(now.max(self.state.graph.clock.now));
        Ok(())
    }

    /// Runs the waves of the sweep that are due by `now`, each at its own time.
    fn sweep_until(
        &mut self,
        now: Millis,
        inference: &dyn Inference,
        watcher: &mut dyn Watcher,
    ) -> Result<(), InferenceError> {
        while let Some(due) = self.state.scorer.wave_due().filter(|&due| due <= now) {
            if due > self.state.graph.clock.now {
                self.move_clock(due);
            }
            let State { graph, scorer, .. } = &mut self.state;
            if scorer.wave(graph, &mut Call { settings: &self.settings, card: &self.card, inference, watcher })? {
                scorer.forget(&graph.close_step(&self.settings));
            }
        }
        Ok(())
    }

    fn move_clock(&mut self, now: Millis) {
        let clock = &mut self.state.graph.clock;
        (clock.now, clock.step) = (now, now.div_euclid(STEP));
    }

    fn record(
        &mut self,
        conversation: &Conversation,
        inference: &dyn Inference,
        watcher: &mut dyn Watcher,
    ) -> Result<(), InferenceError> {
        let State { graph, scorer, drops, .. } = &mut self.state;
        if scorer.wave_due().is_some() {
            for address in [conversation.client, conversation.server] {
                let Some(host) = graph.node_id(&Host { site: conversation.site, address }) else { continue };
                scorer.preserve(graph, host);
            }
        }
        if let Err(reason) = graph.record(conversation, &self.settings, &mut self.notable) {
            drops.count(reason);
        }
        if self.notable.is_empty() {
            return Ok(());
        }
        let mut call = Call { settings: &self.settings, card: &self.card, inference, watcher };
        scorer.score_now(graph, std::mem::take(&mut self.notable), &mut call)
    }
}

fn is_unicast(address: IpAddr) -> bool {
    let local = match address {
        IpAddr::V4(v4) => v4.is_broadcast() || v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    };
    !(local || address.is_multicast() || address.is_unspecified() || address.is_loopback())
}
