//! The scaling decision, as a pure function of the recent load.
//!
//! Three things keep it from flapping. Pods are added only when all are saturated throughout `scaleUpSeconds`. They are
//! removed only if the rest would have been half idle throughout `scaleDownSeconds`. And the last one goes only if the
//! CPU pod could carry the work with ease, however idle the far faster GPU looks.

use crate::api::Gpu;

/// Pods this busy are saturated.
const SATURATED: f64 = 0.7;
/// Scaling down leaves the pods at most this busy.
const COMFORTABLE: f64 = 0.5;
/// The last GPU pod goes when the CPU pod would be at most this busy.
const EASY_FOR_CPU: f64 = SATURATED / 2.0;

/// A tenant's load over one interval, as averages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// When the interval ended, in seconds from any fixed instant.
    pub at: f64,
    pub seconds: f64,
    /// Pods that were running the model.
    pub busy: f64,
    /// Requests that were waiting for a pod.
    pub waiting: f64,
    /// How many CPU pods the same work would have kept busy.
    pub cpu_equivalent: f64,
    pub ready_gpu_pods: u32,
}

/// The number of pods to want now, given the number wanted so far and the samples, oldest first.
pub fn decide(policy: &Gpu, current: u32, history: &[Sample]) -> u32 {
    let (up_seconds, down_seconds) = (f64::from(policy.scale_up_seconds), f64::from(policy.scale_down_seconds));
    let more = covering(history, up_seconds).and_then(|window| window.iter().map(needed_to_relieve).min());
    let enough = covering(history, down_seconds).map(|window| peak_need(history, window.len(), up_seconds));
    let wanted = match (more, enough) {
        (Some(more), _) if more > current => more,
        (_, Some(enough)) => enough.min(current),
        _ => current,
    };
    wanted.max(policy.min_replicas).min(policy.max_replicas)
}

/// The most pods needed to carry any stretch of `seconds` that ended with one of the newest `count` samples.
fn peak_need(history: &[Sample], count: usize, seconds: f64) -> u32 {
    let mut peak = 0;
    for last in history.len() - count..history.len() {
        let until_then = &history[..=last];
        let stretch = covering(until_then, seconds).unwrap_or(until_then);
        peak = peak.max(needed_to_carry(stretch));
    }
    peak
}

/// The newest samples that span this long, if there are that many.
fn covering(history: &[Sample], seconds: f64) -> Option<&[Sample]> {
    let now = history.last()?.at;
    let first = history.iter().rposition(|sample| now - (sample.at - sample.seconds) >= seconds)?;
    Some(&history[first..])
}

/// Counts from the pods that are ready, so pods that are pending or failing never lead to asking for more.
fn needed_to_relieve(sample: &Sample) -> u32 {
    match sample.ready_gpu_pods {
        ready if sample.busy < SATURATED * f64::from(ready.max(1)) => 0,
        0 => 1,
        ready => ready + (sample.waiting.round() as u32).min(ready),
    }
}

fn needed_to_carry(window: &[Sample]) -> u32 {
    let seconds: f64 = window.iter().map(|sample| sample.seconds).sum();
    let mean = |of: fn(&Sample) -> f64| window.iter().map(|sample| of(sample) * sample.seconds).sum::<f64>() / seconds;
    if mean(|sample| sample.cpu_equivalent) < EASY_FOR_CPU {
        return 0;
    }
    ((mean(|sample| sample.busy) / COMFORTABLE).ceil() as u32).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: f64 = 5.0;
    const GPU_SPEED: f64 = 40.0;
    const CONCURRENCY: f64 = 8.0;

    /// Plays four hours in which `arrivals` gives the CPU-seconds of work that come at each second, and pods take
    /// `start_seconds` to be ready. Returns each count that was wanted in turn, and the work that was left.
    fn simulate(policy: &Gpu, start_seconds: f64, arrivals: impl Fn(f64) -> f64) -> (Vec<u32>, f64) {
        let (mut history, mut counts) = (Vec::new(), vec![0]);
        let (mut backlog, mut ready, mut changed) = (0.0, 0, 0.0);
        for step in 1..=2880 {
            let (at, wanted) = (f64::from(step) * STEP, *counts.last().unwrap());
            if wanted < ready || at - changed >= start_seconds {
                ready = wanted;
            }
            backlog += (0..STEP as u32).map(|second| arrivals(at - STEP + f64::from(second))).sum::<f64>();
            let (pods, speed) = if ready == 0 { (1.0, 1.0) } else { (f64::from(ready), GPU_SPEED) };
            let done = backlog.min(pods * speed * STEP);
            backlog -= done;
            let busy = done / speed / STEP;
            let waiting = busy / pods * (CONCURRENCY - pods).max(0.0);
            history.push(Sample {
                at,
                seconds: STEP,
                busy,
                waiting,
                cpu_equivalent: done / STEP,
                ready_gpu_pods: ready,
            });
            let next = decide(policy, wanted, &history);
            if next != wanted {
                counts.push(next);
                changed = at;
            }
        }
        (counts, backlog)
    }

    fn up_to(max_replicas: u32) -> Gpu {
        Gpu { max_replicas, ..Gpu::default() }
    }

    fn sweeps(cpu_seconds: f64) -> impl Fn(f64) -> f64 {
        move |second| if second % 300.0 == 0.0 { cpu_seconds } else { 0.0 }
    }

    #[test]
    fn a_backlog_doubles_the_pods_up_to_the_maximum_and_they_all_go_after_it() {
        let backlog = |second| if second == 0.0 { 300_000.0 } else { 0.0 };
        let (counts, left) = simulate(&up_to(6), 60.0, backlog);
        assert_eq!(counts[..5], [0, 1, 2, 4, 6]);
        assert!(counts[4..].is_sorted_by(|a, b| a > b), "{counts:?}");
        assert_eq!((counts.last(), left), (Some(&0), 0.0));
    }

    #[test]
    fn short_sweeps_stay_on_the_cpu() {
        assert_eq!(simulate(&up_to(4), 60.0, sweeps(20.0)).0, [0]);
    }

    #[test]
    fn a_gpu_that_looks_idle_stays_while_the_cpu_could_not_cope() {
        assert_eq!(simulate(&up_to(4), 60.0, sweeps(120.0)).0, [0, 1]);
        assert_eq!(simulate(&up_to(4), 60.0, |_| 1.5).0, [0, 1]);
    }

    #[test]
    fn no_steady_periodic_or_noisy_load_makes_it_rise_again_after_falling() {
        let noise = |second: f64| 0.8 + 0.4 * ((second as u64).wrapping_mul(2_654_435_761) % 1000) as f64 / 1000.0;
        for level in (0..40).map(|step| 0.05 * 1.25_f64.powi(step)) {
            let loads: [&dyn Fn(f64) -> f64; 3] = [&|_| level, &|second| level * noise(second), &sweeps(level * 300.0)];
            for load in loads {
                let (counts, _) = simulate(&up_to(8), 60.0, load);
                let peak = counts.iter().position(|count| Some(count) == counts.iter().max()).unwrap();
                assert!(
                    counts[..=peak].is_sorted() && counts[peak..].is_sorted_by(|a, b| a > b),
                    "{level}: {counts:?}"
                );
            }
        }
    }

    #[test]
    fn pods_that_never_start_do_not_lead_to_more() {
        assert_eq!(simulate(&up_to(8), f64::INFINITY, |_| 500.0).0, [0, 1]);
    }

    #[test]
    fn without_history_it_holds_within_the_limits() {
        let policy = Gpu { min_replicas: 1, ..up_to(4) };
        assert_eq!([0, 3, 9].map(|current| decide(&policy, current, &[])), [1, 3, 4]);
    }
}
