//! What the outputs that speak HTTP take from their settings.

use spoor_http::{Egress, Endpoint, Http, OutboundError, Tls};
use spoor_settings::Output;

use crate::destination::TIMEOUT;

pub(super) struct HttpOutput {
    pub http: Http,
    pub endpoint: Endpoint,
    pub token: String,
}

impl HttpOutput {
    pub fn new(output: &Output, egress: &Egress) -> Result<Self, OutboundError> {
        let endpoint = Endpoint::parse(&output.url, &["https", "http"])?;
        let token =
            output.token.as_ref().map(|token| egress.secret(token)).transpose()?.filter(|token| !token.is_empty());
        let token = token.ok_or_else(|| OutboundError::Setting("it needs a token".into()))?;
        let tls = Tls::load(egress, output.ca.as_ref(), output.identity.as_ref())?;
        Ok(Self { http: Http::new(egress, tls, TIMEOUT)?, endpoint, token })
    }
}
