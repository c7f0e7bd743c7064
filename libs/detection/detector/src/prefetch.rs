//! Reading memory early, so that it is in the processor's cache when it is needed. It changes no result.
//!
//! Recording a flow follows a chain of some eight pointers through hundreds of megabytes, and waits for memory at each.
//! Following the same link of many chains in one tight loop lets those waits overlap.

/// The flows whose memory is fetched together.
pub(crate) const PREFETCH_BATCH: usize = 32;
