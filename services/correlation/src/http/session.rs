//! The console's session cookie, and the check that a form came from the console.

use axum::http::{HeaderMap, header};
use spoor_correlator::content_id;

/// Of this name in one request. Each costs a signature check for every token.
const MAX_COOKIES: usize = 8;

pub(super) struct SessionCookie {
    name: String,
}

impl SessionCookie {
    /// Named after the tenant, because cookies ignore ports and several tenants may be forwarded to one machine.
    pub fn new(tenant: &str) -> Self {
        Self { name: format!("spoor-{:.8}", content_id(tenant)) }
    }

    /// A browser may send several cookies of one name.
    pub fn values<'a>(&self, request_headers: &'a HeaderMap) -> Vec<&'a str> {
        let mut values = Vec::new();
        for cookie in header_text(request_headers, "cookie").unwrap_or_default().split(';') {
            if let Some((name, value)) = cookie.trim().split_once('=')
                && name == self.name
            {
                values.push(value);
            }
        }
        values.truncate(MAX_COOKIES);
        values
    }

    /// The response header that sets it.
    pub fn set(&self, value: &str, seconds: i64, request_headers: &HeaderMap) -> (header::HeaderName, String) {
        let is_https = header_text(request_headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
        let secure = if is_https { "; Secure" } else { "" };
        (
            header::SET_COOKIE,
            format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", self.name),
        )
    }
}

/// `SameSite` is not enough: another tenant's console may be on the same site.
pub(super) fn is_same_origin(headers: &HeaderMap) -> bool {
    if let Some(site) = header_text(headers, "sec-fetch-site") {
        return site == "same-origin";
    }
    match header_text(headers, "origin").and_then(|origin| origin.split_once("://")) {
        Some((_scheme, host)) => Some(host) == header_text(headers, "host"),
        None => false,
    }
}

pub(super) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
