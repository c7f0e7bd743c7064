//! What is kept between a tenant's reconciliations. Losing it costs only a little time.

use std::time::Instant;

use crate::{
    api::TenantStatus,
    autoscale::Meter,
    identity::{Credentials, Validity},
};

#[derive(Default)]
pub struct TenantState {
    pub meter: Meter,
    pub gpu_pods_wanted: Option<u32>,
    pub issued: Option<IssuedCredentials>,
    pub written: Option<WrittenStatus>,
}

/// Signing takes time, so credentials are kept for as long as they would come out the same.
pub struct IssuedCredentials {
    pub generation: u32,
    pub validity: Validity,
    pub credentials: Credentials,
}

/// The last status that this process wrote, which the watch may not have brought back yet.
pub struct WrittenStatus {
    pub status: TenantStatus,
    pub resource_version: u64,
    pub at: Instant,
}
