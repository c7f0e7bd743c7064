//! Shares a cluster-wide number of GPU pods between tenants.

use std::{
    cmp::Ordering,
    collections::{HashMap, HashSet},
};

/// When there are more tenants than pods, equals take turns this long.
const TURN_SECONDS: f64 = 900.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request {
    pub pods: u32,
    pub priority: u32,
    /// Somebody else sets the count. It comes off the budget and is never cut.
    pub external: bool,
}

#[derive(Default)]
struct Claim {
    request: Request,
    granted: u32,
    /// When it last got its first pod or lost its last one, or began to ask.
    since: f64,
}

/// One tenant's claim to one pod.
struct Bid<'a> {
    /// The pods that the tenant would then hold, for each unit of its priority.
    share: f64,
    standing: Standing,
    /// Among those of one standing, the lowest goes first.
    seniority: f64,
    uid: &'a str,
}

/// The order among tenants with equal shares.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Holding,
    Waiting,
    TurnOver,
}

impl<'a> Bid<'a> {
    /// For the tenant's `nth` pod, counted from 1.
    fn new(uid: &'a str, claim: &Claim, nth: u32, now: f64) -> Self {
        let (standing, seniority) = if claim.granted < nth {
            (Standing::Waiting, claim.since)
        } else if nth == 1 && now - claim.since >= TURN_SECONDS {
            // Whoever has held a pod longest is the first to give it up.
            (Standing::TurnOver, -claim.since)
        } else {
            (Standing::Holding, claim.since)
        };
        Self { share: f64::from(nth) / f64::from(claim.request.priority), standing, seniority, uid }
    }

    fn order(&self, other: &Self) -> Ordering {
        self.share
            .total_cmp(&other.share)
            .then(self.standing.cmp(&other.standing))
            .then(self.seniority.total_cmp(&other.seniority))
            .then(self.uid.cmp(other.uid))
    }
}

pub struct Budget {
    limit: Option<u32>,
    /// By tenant UID.
    claims: HashMap<String, Claim>,
}

impl Budget {
    pub fn new(limit: Option<u32>) -> Self {
        Self { limit, claims: HashMap::new() }
    }

    /// The pods that a tenant may run now. `taken` gives each tenant's GPUs that are in use, so one tenant grows only
    /// after another's pods have ended, and the limit holds at every instant.
    pub fn grant(&mut self, uid: &str, request: Request, taken: &HashMap<String, u32>, now: f64) -> u32 {
        let Some(limit) = self.limit else { return request.pods };
        let held = taken.get(uid).copied().unwrap_or(0);
        let claim = self.claims.entry(uid.to_owned()).or_insert(Claim { request, granted: held, since: now });
        if claim.request.pods == 0 {
            claim.since = now;
        }
        claim.request = request;
        let before = claim.granted;

        let others: HashSet<&String> = self.claims.keys().chain(taken.keys()).filter(|other| *other != uid).collect();
        let mut free = limit;
        for other in others {
            let in_use = taken.get(other).copied().unwrap_or(0);
            let promised = self.claims.get(other).map_or(0, |claim| claim.granted);
            free = free.saturating_sub(in_use.max(promised));
        }
        let granted =
            if request.external { request.pods } else { self.fair_share(uid, limit, now).min(free.max(before)) };
        if let Some(claim) = self.claims.get_mut(uid) {
            if (granted == 0) != (before == 0) {
                claim.since = now;
            }
            claim.granted = granted;
        }
        granted
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.claims.retain(|uid, _| keep(uid));
    }

    /// Weighted max-min fairness: each pod in turn goes to whoever has the most priority for each pod it would then hold.
    fn fair_share(&self, uid: &str, limit: u32, now: f64) -> u32 {
        let mut pods = limit;
        let mut bids = Vec::new();
        for (bidder, claim) in &self.claims {
            if claim.request.external {
                pods = pods.saturating_sub(claim.request.pods);
                continue;
            }
            for nth in 1..=claim.request.pods {
                bids.push(Bid::new(bidder, claim, nth, now));
            }
        }
        bids.sort_by(Bid::order);
        bids.truncate(pods as usize);
        bids.iter().filter(|bid| bid.uid == uid).count() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Cluster {
        budget: Budget,
        taken: HashMap<String, u32>,
    }

    impl Cluster {
        fn new(limit: u32) -> Self {
            Self { budget: Budget::new(Some(limit)), taken: HashMap::new() }
        }

        /// Reconciles every tenant a few times, and checks the limit after each.
        fn settle<const N: usize>(&mut self, now: f64, requests: [Request; N]) -> [u32; N] {
            for (tenant, request) in requests.iter().enumerate().cycle().take(4 * N) {
                let granted = self.budget.grant(&tenant.to_string(), *request, &self.taken, now);
                self.taken.insert(tenant.to_string(), granted);
                assert!(self.taken.values().sum::<u32>() <= self.budget.limit.unwrap());
            }
            std::array::from_fn(|tenant| self.taken[&tenant.to_string()])
        }
    }

    fn ask(pods: u32, priority: u32) -> Request {
        Request { pods, priority, external: false }
    }

    #[test]
    fn shares_follow_priority_and_nothing_is_wasted() {
        assert_eq!(Cluster::new(9).settle(0.0, [ask(9, 10), ask(9, 20)]), [3, 6]);
        assert_eq!(Cluster::new(9).settle(0.0, [ask(9, 10), ask(2, 20)]), [7, 2]);
    }

    #[test]
    fn equals_keep_their_pods_and_then_take_turns() {
        let mut cluster = Cluster::new(2);
        let all = [ask(2, 10); 3];
        assert_eq!(cluster.settle(0.0, [ask(2, 10), ask(0, 10), ask(0, 10)]), [2, 0, 0]);
        assert_eq!(cluster.settle(10.0, [ask(2, 10), ask(2, 10), ask(0, 10)]), [1, 1, 0]);
        assert_eq!(cluster.settle(20.0, all), [1, 1, 0]);
        assert_eq!(cluster.settle(800.0, all), [1, 1, 0]);
        assert_eq!(cluster.settle(905.0, all), [0, 1, 1]);
    }

    #[test]
    fn external_tenants_come_off_the_top() {
        let external = Request { external: true, ..ask(3, 1) };
        assert_eq!(Cluster::new(4).settle(0.0, [external, ask(4, 100)]), [3, 1]);
    }

    #[test]
    fn pods_of_tenants_not_yet_heard_from_or_still_ending_are_counted() {
        let taken = HashMap::from([("other".to_owned(), 2)]);
        assert_eq!(Budget::new(Some(3)).grant("new", ask(3, 10), &taken, 0.0), 1);
    }
}
