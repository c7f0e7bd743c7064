//! Turns the running totals that pods report into rates.

use std::collections::HashMap;

use spoor_process::report::Report;

use super::decide::Sample;
use crate::api::Component;

/// A shorter interval says more about chance than about load.
const SHORTEST_SECONDS: f64 = 4.0;

#[derive(Clone, Debug)]
pub struct PodReport {
    pub uid: String,
    pub component: Component,
    pub report: Report,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    flows: f64,
    work: f64,
    busy: f64,
    waiting: f64,
}

#[derive(Default)]
pub struct Meter {
    read_at: Option<f64>,
    /// By pod UID.
    totals: HashMap<String, Totals>,
    /// The CPU pod's seconds for each unit of work.
    cpu_cost: f64,
    pub history: Vec<Sample>,
    pub flows_per_second: Option<f64>,
}

impl Meter {
    /// Adds a sample, and forgets those older than `keep_seconds`.
    pub fn read(&mut self, now: f64, pods: &[PodReport], keep_seconds: f64) {
        if self.read_at.is_some_and(|at| now - at < SHORTEST_SECONDS) {
            return;
        }
        let before = std::mem::take(&mut self.totals);
        let mut gained = Totals::default();
        for pod in pods {
            let totals = totals(&pod.report);
            if pod.component == Component::Inference && totals.work > 0.0 {
                self.cpu_cost = totals.busy / totals.work;
            }
            // A container that has restarted counts from zero again.
            let earlier = before.get(&pod.uid).unwrap_or(&totals);
            gained.flows += (totals.flows - earlier.flows).max(0.0);
            gained.work += (totals.work - earlier.work).max(0.0);
            gained.busy += (totals.busy - earlier.busy).max(0.0);
            gained.waiting += (totals.waiting - earlier.waiting).max(0.0);
            self.totals.insert(pod.uid.clone(), totals);
        }
        let Some(previous) = self.read_at.replace(now) else { return };
        let seconds = now - previous;
        let count = |component| pods.iter().filter(|pod| pod.component == component).count() as u32;
        self.flows_per_second = (count(Component::Ingest) > 0).then_some(gained.flows / seconds);
        self.history.retain(|sample| now - sample.at <= keep_seconds);
        self.history.push(Sample {
            at: now,
            seconds,
            busy: gained.busy / seconds,
            waiting: gained.waiting / seconds,
            cpu_equivalent: (gained.work * self.cpu_cost).max(gained.busy) / seconds,
            ready_gpu_pods: count(Component::Gpu),
        });
    }
}

fn totals(report: &Report) -> Totals {
    let inference = report.inference.clone().unwrap_or_default();
    Totals {
        flows: report.ingest.as_ref().map_or(0.0, |ingest| ingest.flows as f64),
        work: inference.work as f64,
        busy: inference.busy_seconds,
        waiting: inference.wait_seconds + report.graph.as_ref().map_or(0.0, |graph| graph.inference_wait_seconds),
    }
}

#[cfg(test)]
mod tests {
    use spoor_process::report::InferenceReport;

    use super::*;

    fn pod(component: Component, work: u64, busy_seconds: f64) -> PodReport {
        let inference = Some(InferenceReport { work, busy_seconds, ..Default::default() });
        PodReport { uid: component.name().to_owned(), component, report: Report { inference, ..Default::default() } }
    }

    #[test]
    fn gpu_work_is_priced_at_the_speed_of_the_cpu_pod() {
        let mut meter = Meter::default();
        meter.read(0.0, &[pod(Component::Inference, 100, 50.0), pod(Component::Gpu, 1000, 9.0)], 60.0);
        meter.read(10.0, &[pod(Component::Inference, 100, 50.0), pod(Component::Gpu, 1080, 10.0)], 60.0);
        let expected =
            Sample { at: 10.0, seconds: 10.0, busy: 0.1, waiting: 0.0, cpu_equivalent: 4.0, ready_gpu_pods: 1 };
        assert_eq!(meter.history, [expected]);
    }
}
