//! Turns records into conversations: one client, one server, both directions, counted once.

mod client;
mod connection;
mod conversation;
mod generation;
mod joiner;
mod recent;
mod sampling;
#[cfg(test)]
mod tests;

pub(crate) use conversation::{Conversation, Direction};
pub(crate) use joiner::{JOIN_WINDOW, Joiner};
