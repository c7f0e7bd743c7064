//! Opens a pipeline's console and API, for `run` and `demo`.

use std::{net::SocketAddr, sync::Arc};

use spoor_api::Scope;
use spoor_correlation::{ServiceOptions, Tokens};
use spoor_ingest::live::Collector;
use spoor_pipeline::{Live, Pipeline};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8480";

pub async fn open(
    pipeline: Pipeline,
    collector: Option<Arc<Collector>>,
    options: ServiceOptions,
    address: SocketAddr,
) -> anyhow::Result<Live> {
    options.check_connections()?;
    Tokens::generate(&options.state)?;
    let tokens = Tokens::new(&options.settings.api, &options.egress, Some(&options.state));
    tokens.check()?;
    let file = match &options.settings.api.triage_tokens {
        Some(secret) => secret.path_in(&options.egress.secrets),
        None => options.state.join(Scope::Triage.file_name()),
    };
    let live = Live::start(pipeline, collector, options)?;
    let address = live.correlation.serve(address, tokens).await?;
    eprintln!("spoor: the console is at http://{address}/; sign in with the token in {}", file.display());
    Ok(live)
}
