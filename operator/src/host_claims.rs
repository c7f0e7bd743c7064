//! Gives each Ingress host to the tenant that asked for it first.
//!
//! A claim is as old as the request for that host, and not as the tenant, so an old tenant cannot take a newer one's host
//! by editing its spec. Each claim is kept in its tenant's status, from which the next operator takes it over.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use crate::api::{IngressClaim, StoredTenant};

/// The precision of a claim's time in a status.
const TICK: SignedDuration = SignedDuration::from_micros(1);

#[derive(Default)]
pub struct HostClaims {
    /// By tenant UID.
    claims: HashMap<String, IngressClaim>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub claim: IngressClaim,
    /// No other tenant has an earlier claim.
    pub holds: bool,
}

impl HostClaims {
    /// Takes over a tenant's claim from an earlier operator. `published` is the host and the creation time of its
    /// Ingress, which stand in where that operator recorded no claim to that host.
    pub fn resume(&mut self, tenant: &StoredTenant, published: Option<IngressClaim>) {
        let claim = match (tenant.parsed_status().ingress, published) {
            (Some(recorded), Some(published)) if recorded.host != published.host => Some(published),
            (recorded, published) => recorded.or(published),
        };
        if let Some(claim) = claim {
            self.claims.insert(tenant.uid().to_owned(), claim);
        }
    }

    /// Gives up the tenant's claim to any other host.
    pub fn claim(&mut self, uid: &str, host: &str, now: Timestamp) -> Standing {
        let host = host.to_ascii_lowercase();
        let claim = match self.claims.remove(uid) {
            Some(claim) if claim.host == host => claim,
            _ => {
                // A clock that is behind the last operator's must not put a new claim first.
                let mut time = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
                for rival in self.claims.values().filter(|rival| rival.host == host) {
                    time = time.max(rival.claimed_at.0.checked_add(TICK).unwrap_or(Timestamp::MAX));
                }
                IngressClaim { host, claimed_at: MicroTime(time) }
            }
        };
        let mut rivals = self.claims.iter().filter(|(_, rival)| rival.host == claim.host);
        let holds = rivals.all(|(rival_uid, rival)| (claim.claimed_at.0, uid) < (rival.claimed_at.0, rival_uid));
        self.claims.insert(uid.to_owned(), claim.clone());
        Standing { claim, holds }
    }

    pub fn release(&mut self, uid: &str) {
        self.claims.remove(uid);
    }

    pub fn retain(&mut self, tenants: &HashSet<String>) {
        self.claims.retain(|uid, _| tenants.contains(uid));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HOST: &str = "acme.flows.example.com";

    fn at(second: i64) -> Timestamp {
        Timestamp::new(second, 123_456_789).unwrap()
    }

    fn stored(uid: &str, claim: Option<&IngressClaim>) -> StoredTenant {
        serde_json::from_value(json!({ "metadata": { "uid": uid }, "status": { "ingress": claim } })).unwrap()
    }

    #[test]
    fn the_earlier_claim_holds_whatever_the_tenants_age_the_case_or_the_clock() {
        let mut claims = HostClaims::default();
        assert!(claims.claim("old", "old.flows.example.com", at(1)).holds);
        assert!(claims.claim("owner", HOST, at(5)).holds);
        assert!(!claims.claim("old", &HOST.to_uppercase(), at(2)).holds);
        assert!(claims.claim("owner", HOST, at(9)).holds);
        assert!(claims.claim("new", "old.flows.example.com", at(9)).holds);
    }

    #[test]
    fn the_order_outlives_the_operator_and_the_host_passes_to_the_next_in_it() {
        let mut first = HostClaims::default();
        let made = ["c", "b", "a"].map(|uid| (uid, first.claim(uid, HOST, at(1))));

        let mut second = HostClaims::default();
        for (uid, standing) in &made {
            second.resume(&stored(uid, Some(&standing.claim)), None);
        }
        for (uid, standing) in made.iter().rev() {
            assert_eq!(second.claim(uid, HOST, at(0)), *standing);
        }
        second.release("c");
        assert_eq!(["a", "b", "c"].map(|uid| second.claim(uid, HOST, at(2)).holds), [false, true, false]);
        second.retain(&["a".to_owned(), "c".to_owned()].into());
        assert_eq!(["c", "a"].map(|uid| second.claim(uid, HOST, at(3)).holds), [false, true]);
    }

    #[test]
    fn of_two_ingresses_from_an_operator_that_kept_no_claims_the_older_holds() {
        let mut claims = HostClaims::default();
        for (uid, created) in [("a", 7), ("b", 3)] {
            claims.resume(
                &stored(uid, None),
                Some(IngressClaim { host: HOST.into(), claimed_at: MicroTime(at(created)) }),
            );
        }
        assert_eq!(["a", "b"].map(|uid| claims.claim(uid, HOST, at(9)).holds), [false, true]);
    }
}
