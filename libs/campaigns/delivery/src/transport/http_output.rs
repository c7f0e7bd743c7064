//! What the outputs that speak HTTP take from their settings, and how they read a failure.

use spoor_http::{Egress, Endpoint, Http, OutboundError, Tls};
use spoor_settings::Output;

use crate::destination::{Cause, Failure, TIMEOUT};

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

/// A server may hang up on one body, or never finish with it. If it is down instead, another message fails as well.
pub(super) fn unanswered(error: OutboundError) -> Failure {
    Failure::new(Cause::Unknown, error)
}

pub(super) fn cause_of(status: u16) -> Cause {
    match status {
        413 => Cause::Message,
        // Such as a sign-in page, a redirect, a wrong token or path, a rate limit, or maintenance.
        ..=399 | 401 | 404 | 405 | 407 | 429 | 503 => Cause::Destination,
        // A firewall answers 403 to a body that it dislikes, and a server 500 to one that it trips over.
        _ => Cause::Unknown,
    }
}
