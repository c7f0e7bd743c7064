//! What a connection on a tenant's behalf goes through: the parts of its URL, the policy's check, and the Secrets.

use std::{
    fs, io,
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
};

use spoor_settings::SecretRef;
use ureq::http::Uri;

use crate::policy::EgressPolicy;

/// No message holds a whole URL, since its path or query may be a credential.
#[derive(Debug, thiserror::Error)]
pub enum OutboundError {
    #[error("{host} is {what}; allow it with the chart's outbound.allow, or the command's --allow-outbound")]
    Refused { host: String, what: &'static str },
    #[error("cannot resolve {host}: {cause}")]
    Resolve { host: String, cause: io::Error },
    #[error("cannot read the secret {}: {cause}", path.display())]
    Secret { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Setting(String),
    #[error("the request failed: {0}")]
    Http(#[from] ureq::Error),
}

/// What any connection on a tenant's behalf needs: the platform's policy, and the tenant's Secrets.
#[derive(Clone, Debug, Default)]
pub struct Egress {
    pub policy: EgressPolicy,
    /// Holds each Secret's values as `NAME/KEY`.
    pub secrets: PathBuf,
}

impl Egress {
    /// Connect to exactly these: a second lookup could give other addresses than those that were checked.
    pub fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, OutboundError> {
        let found = (host, port).to_socket_addrs();
        let addresses: Vec<_> = found.map_err(|cause| OutboundError::Resolve { host: host.into(), cause })?.collect();
        for address in &addresses {
            self.policy
                .check(host, address.ip(), port)
                .map_err(|what| OutboundError::Refused { host: host.into(), what })?;
        }
        Ok(addresses)
    }

    pub fn secret_path(&self, secret: &SecretRef) -> PathBuf {
        secret.path_in(&self.secrets)
    }

    /// Without the line break that an editor or `echo` leaves.
    pub fn secret(&self, secret: &SecretRef) -> Result<String, OutboundError> {
        let path = self.secret_path(secret);
        let text = fs::read_to_string(&path).map_err(|cause| OutboundError::Secret { path, cause })?;
        Ok(spoor_text::unmarked(&text).trim().to_owned())
    }
}

/// The parts of a URL.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub scheme: String,
    pub host: String,
    pub port: Option<u16>,
    pub path: String,
}

impl Endpoint {
    pub fn parse(url: &str, schemes: &[&str]) -> Result<Self, OutboundError> {
        let endpoint = url.parse().ok().and_then(|uri| Self::of(&uri));
        endpoint.filter(|endpoint| schemes.contains(&endpoint.scheme.as_str())).ok_or_else(|| {
            OutboundError::Setting(format!("the URL must begin with {}:// and name a host", schemes.join(":// or ")))
        })
    }

    pub(crate) fn of(uri: &Uri) -> Option<Self> {
        Some(Self {
            scheme: uri.scheme_str()?.to_lowercase(),
            host: uri.host()?.trim_matches(['[', ']']).to_owned(),
            port: uri.port_u16(),
            path: uri.path().to_owned(),
        })
    }
}
