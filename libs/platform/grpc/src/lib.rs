//! The inference protocol: its messages, a client that spreads requests over pods, and mutual TLS.

mod client;
mod messages;
mod model_id;
mod pool;
mod tls;

pub use self::{
    client::{InferenceOptions, RemoteInference},
    model_id::model_id,
    tls::{Connection, SERVER_NAME, TlsOptions},
};

pub mod proto {
    tonic::include_proto!("spoor.inference.v1");
}

pub const PORT: u16 = 50051;
/// The largest request or answer. The client cuts a graph into pieces far below this, so it limits only one host's edges.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;
