//! The records that sensors give: flows, the names that addresses went by, and leases. Nothing here does input or output.

mod batch;
mod flow;
pub mod format_1;
mod host;
mod observation;
mod peer_name;
mod private;
mod time;

pub use batch::{DamagedBatch, FlowBatch};
pub use flow::{Count, Flow, Orientation, proto, tcp};
pub use host::{Host, Lease};
pub use observation::Observation;
pub use peer_name::PeerName;
pub use private::is_private;
pub use time::Time;
