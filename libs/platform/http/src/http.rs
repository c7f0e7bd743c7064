//! A blocking HTTP client that can reach only what the policy allows.

use std::{io::Read, time::Duration};

use ureq::{
    Agent,
    config::Config,
    http::{HeaderMap, Request, Uri},
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};

use crate::{Egress, Endpoint, OutboundError, Tls};

const MAX_BODY_BYTES: u64 = 64 << 20;
const MAX_STREAMED_BYTES: u64 = 4 << 30;

pub struct Http(Agent);

/// A body that is still to be read.
pub type Streamed = ureq::BodyReader<'static>;

pub struct Reply<Body = Vec<u8>> {
    pub status: u16,
    pub body: Body,
    headers: HeaderMap,
}

/// The client connects only to what its resolver returns, so each redirect is checked too.
#[derive(Debug)]
struct Checked(Egress);

impl Resolver for Checked {
    fn resolve(&self, uri: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let Endpoint { scheme, host, port, .. } = Endpoint::of(uri).ok_or(ureq::Error::HostNotFound)?;
        let found = self.0.resolve(&host, port.unwrap_or(if scheme == "https" { 443 } else { 80 }));
        let mut addresses = self.empty();
        found.map_err(std::io::Error::other)?.into_iter().take(8).for_each(|address| addresses.push(address));
        Ok(addresses)
    }
}

impl Http {
    pub fn new(egress: &Egress, tls: Tls, timeout: Duration) -> Result<Self, OutboundError> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // Through a proxy, the destination would be resolved where it cannot be checked.
            .proxy(None)
            .user_agent(concat!("spoor/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(timeout))
            .tls_config(tls.for_http()?);
        Ok(Self(Agent::with_parts(config.build(), DefaultConnector::new(), Checked(egress.clone()))))
    }

    pub fn get(&self, url: &str, headers: &[(&str, &str)]) -> Result<Reply, OutboundError> {
        self.stream_get(url, headers)?.whole()
    }

    pub fn send(&self, method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Result<Reply, OutboundError> {
        self.stream_send(method, url, headers, body)?.whole()
    }

    /// Follows redirects, without the `Authorization` header.
    pub fn stream_get(&self, url: &str, headers: &[(&str, &str)]) -> Result<Reply<Streamed>, OutboundError> {
        let request = headers.iter().fold(self.0.get(url), |request, (name, value)| request.header(*name, *value));
        Ok(Reply::open(request.call()?))
    }

    /// Follows no redirect, for a key that travels in a header other than `Authorization`.
    pub fn get_directly(&self, url: &str, headers: &[(&str, &str)]) -> Result<Reply, OutboundError> {
        let request = headers.iter().fold(self.0.get(url), |request, (name, value)| request.header(*name, *value));
        Reply::open(request.config().max_redirects(0).build().call()?).whole()
    }

    /// Follows no redirect, which would turn a POST into a GET that succeeds and delivers nothing.
    pub fn stream_send(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Reply<Streamed>, OutboundError> {
        let request = Request::builder().method(method).uri(url);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = self.0.configure_request(request.body(body).map_err(ureq::Error::from)?).max_redirects(0).build();
        Ok(Reply::open(self.0.run(request)?))
    }
}

impl Reply<Streamed> {
    fn open(response: ureq::http::Response<ureq::Body>) -> Self {
        let (head, body) = response.into_parts();
        let body = body.into_with_config().limit(MAX_STREAMED_BYTES).reader();
        Self { status: head.status.as_u16(), headers: head.headers, body }
    }

    fn whole(self) -> Result<Reply, OutboundError> {
        let mut body = Vec::new();
        if self.body.take(MAX_BODY_BYTES + 1).read_to_end(&mut body).map_err(ureq::Error::from)? as u64 > MAX_BODY_BYTES
        {
            return Err(ureq::Error::BodyExceedsLimit(MAX_BODY_BYTES).into());
        }
        Ok(Reply { status: self.status, headers: self.headers, body })
    }
}

impl<Body> Reply<Body> {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `Retry-After`, in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?;
        value.parse().ok().map(Duration::from_secs).or_else(|| {
            let moment = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
            Some(jiff::Timestamp::now().duration_until(moment).try_into().unwrap_or_default())
        })
    }
}
