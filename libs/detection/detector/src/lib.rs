//! The detector: joins flows into conversations, keeps the host graph and everything learned about one tenant,
//! and decides what to score.

mod checkpoint;
mod clock;
mod conversations;
mod detector;
mod drops;
mod explain;
mod features;
mod graph;
mod peer_names;
mod port;
mod scoring;
mod watcher;

pub use checkpoint::CheckpointError;
pub use clock::STEP_SECONDS;
pub use detector::Detector;
pub use features::Snapshot;
pub use port::service_port;
pub use scoring::sweep::CONCURRENT_SLICES;
pub use watcher::{EdgeIdentity, Names, Watcher};
