//! The client's command-line options.

use crate::tls::TlsOptions;

pub const PORT: u16 = 50051;

/// Where the graph service finds inference. Each name may stand for many pods.
#[derive(Clone, Debug, clap::Args)]
pub struct InferenceOptions {
    /// The inference service that is always there.
    #[arg(long, env = "SPOOR_INFERENCE", value_name = "HOST:PORT", default_value = "127.0.0.1:50051")]
    pub inference: String,
    /// GPU pods, which take all requests while any of them works.
    #[arg(long, env = "SPOOR_INFERENCE_GPU", value_name = "HOST:PORT")]
    pub inference_gpu: Option<String>,
    #[command(flatten)]
    pub tls: TlsOptions,
}
