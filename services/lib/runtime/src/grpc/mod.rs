//! The inference protocol: its messages, a client that spreads requests over pods, and mutual TLS.

mod client;
mod pool;
mod tls;

use spoor_types::inference::{Candidates, Embedded, Neighbourhoods, Scored};

pub use self::{
    client::{InferenceOptions, RemoteInference},
    tls::{Connection, SERVER_NAME, TlsOptions},
};

pub mod proto {
    tonic::include_proto!("spoor.inference.v1");
}

pub const PORT: u16 = 50051;
/// The largest request or answer. The graph service cuts its sweeps into slices far below this.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// The protobuf messages mirror the types field for field, so that converting moves the matrices without copying.
macro_rules! mirror {
    ($name:ident { $($field:ident),* }) => {
        impl From<$name> for proto::$name {
            fn from($name { $($field),* }: $name) -> Self {
                Self { $($field),* }
            }
        }

        impl From<proto::$name> for $name {
            fn from(proto::$name { $($field),* }: proto::$name) -> Self {
                Self { $($field),* }
            }
        }
    };
}

mirror!(Neighbourhoods { hosts, offsets, edges, mean, deviation });
mirror!(Embedded { embeddings, screen, behaviours });
mirror!(Scored { logits, behaviours, attention });

impl proto::ScoreRequest {
    fn new(model_digest: String, Candidates { graph, own, neighbours, history, pooled }: Candidates) -> Self {
        Self { model_digest, graph: Some(graph.into()), own, neighbours, history, pooled }
    }
}

impl From<proto::ScoreRequest> for Candidates {
    fn from(proto::ScoreRequest { graph, own, neighbours, history, pooled, .. }: proto::ScoreRequest) -> Self {
        Self { graph: graph.unwrap_or_default().into(), own, neighbours, history, pooled }
    }
}
