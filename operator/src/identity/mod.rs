//! Every key and certificate, derived from one root secret.
//!
//! Ed25519 signs deterministically, so a tenant's credentials are a pure function of the root, its UID and the time.
//! The operator stores no key of a tenant's authority, has nothing to lose in a crash, and can repair any Secret.

mod certificates;
mod claims;
mod clock;
mod error;
pub mod jwt;
mod seed;
mod tenant_keys;

pub use self::{
    certificates::{Authority, Validity},
    clock::now,
    error::IdentityError,
    seed::Seed,
    tenant_keys::{API_TOKENS, AUTHORITY_FILE, Credentials, GRAPH_IDENTITY_FILE, INFERENCE_IDENTITY_FILE, TenantKeys},
};
