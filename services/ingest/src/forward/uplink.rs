//! The forwarder's side of the ingest service's HTTP endpoint.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context as _;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use ureq::{
    Agent,
    http::Uri,
    tls::{Certificate, RootCerts, TlsConfig},
};

use crate::{endpoint, live::now};

#[derive(Clone, Debug, clap::Args)]
pub struct UplinkOptions {
    /// The tenant's ingest endpoint, such as https://flows.example.com.
    #[arg(long, env = "SPOOR_FORWARD_TO", value_name = "URL")]
    pub to: Uri,
    /// A file that holds the tenant's token.
    #[arg(long, env = "SPOOR_TOKEN_FILE", value_name = "FILE")]
    pub token_file: PathBuf,
    /// Trust the authorities in this PEM file instead of the system's.
    #[arg(long, env = "SPOOR_FORWARD_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// The site that these flows belong to, where branches reuse address ranges.
    #[arg(long, env = "SPOOR_SITE", value_name = "ID")]
    pub site: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
pub enum UplinkError {
    #[error("the endpoint answered {status}: {message}")]
    Answer { status: u16, message: String },
    #[error("cannot reach the endpoint: {0}")]
    Link(ureq::Error),
}

impl UplinkError {
    /// Whether sending the same again can succeed without someone changing a setting.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Link(_) | Self::Answer { status: 408 | 429 | 500.., .. })
    }
}

pub struct Uplink {
    agent: Agent,
    base: String,
    authorization: String,
    forwarder: String,
    site: Option<u16>,
}

impl Uplink {
    pub fn new(options: &UplinkOptions, forwarder: String) -> anyhow::Result<Self> {
        let host = options.to.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let mut config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
        match options.to.scheme_str() {
            Some("https") => config = config.tls_config(tls(options.ca.as_deref())?),
            Some("http") if is_local => {}
            _ => anyhow::bail!("--to must begin with https://, so that flows and the token never travel in the clear"),
        }
        if is_local {
            config = config.proxy(None);
        }
        let config =
            config.timeout_connect(Some(Duration::from_secs(10))).timeout_global(Some(Duration::from_secs(120)));
        let tokens = endpoint::read_tokens(&options.token_file)?;
        Ok(Self {
            agent: config.build().into(),
            base: options.to.to_string().trim_end_matches('/').to_owned(),
            authorization: format!("Bearer {}", tokens[0]),
            forwarder,
            site: options.site,
        })
    }

    /// Tries once. `again` says that the endpoint may have taken this batch already.
    pub fn post(&self, path: &str, batch: u64, again: bool, body: &[u8]) -> Result<(), UplinkError> {
        let mut request = (self.agent.post(format!("{}{path}", self.base)))
            .header("authorization", &self.authorization)
            .header(endpoint::FORWARDER_HEADER, &self.forwarder)
            .header(endpoint::BATCH_HEADER, batch)
            .header(endpoint::AGAIN_HEADER, again.to_string())
            .header(endpoint::CLOCK_HEADER, now().to_string());
        if let Some(site) = self.site {
            request = request.header(endpoint::SITE_HEADER, site);
        }
        let mut response = request.send(body).map_err(UplinkError::Link)?;
        let message = response.body_mut().with_config().limit(4096).read_to_string().unwrap_or_default();
        match response.status().as_u16() {
            // A captive portal or a default back end may answer 200 too, and flows are deleted on this answer.
            200 if message == endpoint::STORED => Ok(()),
            status => Err(UplinkError::Answer { status, message: message.trim().chars().take(300).collect() }),
        }
    }
}

fn tls(authorities: Option<&Path>) -> anyhow::Result<TlsConfig> {
    let roots = match authorities {
        Some(path) => CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read {}", path.display()))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    anyhow::ensure!(!roots.is_empty(), "found no certificate authority to trust. Give a PEM file of them with --ca");
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let config = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
    Ok(config.unversioned_rustls_crypto_provider(endpoint::crypto()).build())
}

/// Doubles from a quarter of a second to 16 seconds, with jitter so that sites do not all return at once.
pub fn pause_after(failures: u32) -> Duration {
    Duration::from_millis(250 << failures.min(6)).mul_f64(0.5 + fastrand::f64() / 2.0)
}
