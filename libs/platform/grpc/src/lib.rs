//! The inference protocol: its messages, a client that spreads requests over pods, and mutual TLS.

mod client;
mod messages;
mod model_id;
mod options;
mod pool;
pub mod proto;
mod tls;

pub use self::{
    client::RemoteInference,
    messages::MAX_MESSAGE_BYTES,
    model_id::model_id,
    options::{InferenceOptions, PORT},
    tls::{Connection, SERVER_NAME, TlsOptions},
};
