use std::borrow::Cow;

use crate::{Flow, Lease, PeerName, Time};

/// Everything that a detector can be told about a network. Files, sockets and the flow stream all end in this.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation<'a> {
    Flows(Cow<'a, [Flow]>),
    /// Old flows in order of time, to learn from without findings. An empty batch ends the backfill.
    Backfill(Cow<'a, [Flow]>),
    Names(Cow<'a, [PeerName]>),
    Lease(Lease),
    /// Event time has reached this instant, even if no flow says so.
    Tick(Time),
    /// A live input's clock reads this. If event time is well ahead of it, a wrong clock took it there, and it goes back.
    Rewind(Time),
}
