//! A tenant's NATS account: two JetStream streams, a key-value bucket, and questions between services.
//!
//! A rollout runs two releases at once, so every message states its format. [`format`] has the rules.

mod connection;
pub mod format;
pub mod layout;
mod message;
mod questions;
mod reader;
#[cfg(feature = "testing")]
pub mod testing;

pub use self::{
    connection::{Bus, BusOptions, PublishError, Stored},
    layout::Role,
    message::{DamagedMessage, Delivery, FlowMessage, Outgoing, Position},
    questions::{Questions, codec as question_codec},
    reader::Reader,
};
