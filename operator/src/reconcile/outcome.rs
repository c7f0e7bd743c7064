//! What validating, building and applying came to, for the status.

use super::validate::Mandate;
use crate::{api::TenantSpec, destinations::Destination, host_claims::Standing};

pub struct Outcome {
    /// Or else its mistakes.
    pub spec: Result<Box<TenantSpec>, Vec<String>>,
    pub apply_problem: Option<String>,
    /// The account's public key, or why there is none.
    pub account: Result<String, String>,
    pub gpu_pods: GpuPods,
    pub upgrade: Upgrade,
    /// `None` unless the spec asks for an Ingress.
    pub ingress: Option<Standing>,
    /// What the NetworkPolicies keep the services from reaching.
    pub blocked: Vec<Destination>,
    pub mandate: Option<Mandate>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct GpuPods {
    /// What the load calls for.
    pub wanted: u32,
    /// What the budget allows of that.
    pub granted: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upgrade {
    Done,
    Waiting,
    Rolling,
}

impl Outcome {
    pub fn invalid(mistakes: Vec<String>) -> Self {
        let account = Err("not checked while the spec is invalid".to_owned());
        Self {
            spec: Err(mistakes),
            apply_problem: None,
            account,
            gpu_pods: GpuPods::default(),
            upgrade: Upgrade::Done,
            ingress: None,
            blocked: Vec::new(),
            mandate: None,
        }
    }

    pub(super) fn needs_attention(&self) -> bool {
        let unsettled = self.apply_problem.is_some() || self.account.is_err() || self.upgrade != Upgrade::Done;
        self.spec.as_ref().is_ok_and(|spec| unsettled || spec.gpu.enabled())
    }
}
