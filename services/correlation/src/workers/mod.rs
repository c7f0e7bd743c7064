//! The service's background work. Each worker has a thread of its own, and runs for as long as the process.

pub(crate) mod delivery;
mod delivery_worker;
pub(crate) mod feeds;
pub(crate) mod maintenance;
pub(crate) mod malware;
pub(crate) mod malware_model;
pub(crate) mod reconciliation;
mod refresh;
pub(crate) mod self_report;
mod soar_worker;
pub(crate) mod stdout;
pub(crate) mod storage;
