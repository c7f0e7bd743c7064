//! The operator: each `TenantDetector` becomes a private detector, with its own NATS account and certificates.

pub mod api;
pub mod autoscale;
pub mod build;
pub mod config;
pub mod controller;
pub mod generate;
pub mod identity;
pub mod inventory;
mod json;
mod mutex;
pub mod nats;
pub mod reconcile;
pub mod rollout;
