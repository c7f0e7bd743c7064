//! The operator's side of NATS: who trusts whom, and an account for each tenant.

mod accounts;
pub mod reloader;
mod trust;

pub use accounts::{Accounts, TenantAccount};
pub use trust::{SERVER_CERTIFICATE_FILE, SERVER_TRUST_FILE, Trust};
