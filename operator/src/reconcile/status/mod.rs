//! Says whether a client is protected, in the tenant's status and in Events.

mod conditions;
mod describe;
mod events;
mod inputs;
mod outputs;
mod state;
mod write;

pub(super) use self::write::write;
pub use self::{conditions::is_upgrading, describe::describe, events::events};
