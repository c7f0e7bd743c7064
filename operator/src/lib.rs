//! The operator: each `TenantDetector` becomes a private detector, with its own NATS account and certificates.

pub mod api;
pub mod autoscale;
pub mod build;
pub mod config;
pub mod controller;
pub mod destinations;
pub mod generate;
pub mod host_claims;
pub mod identity;
pub mod inventory;
pub mod json;
pub mod mandatory_outputs;
mod mutex;
pub mod nats;
pub mod reconcile;
pub mod rollout;
