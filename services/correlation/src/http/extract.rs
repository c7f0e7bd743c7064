//! Extractors whose mistakes are [`Refusal`]s. Unlike axum's own, those for bodies need no `Content-Type`.

use std::fmt::Display;

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::request::Parts,
};
use serde::de::DeserializeOwned;
use spoor_api::SiteQuery;
use spoor_correlator::StoreError;
use spoor_records::Host;

use super::refusal::Refusal;

pub(super) struct QueryString<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for QueryString<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        serde_urlencoded::from_str(parts.uri.query().unwrap_or_default()).map(Self).map_err(Refusal::bad_request)
    }
}

/// The path's one parameter.
pub(super) struct PathText(pub String);

impl<S: Send + Sync> FromRequestParts<S> for PathText {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let Path(text) = Path::from_request_parts(parts, state).await.map_err(Refusal::bad_request)?;
        Ok(Self(text))
    }
}

/// The number of a rule or a request. What is not a number names nothing, and so is not found.
pub(super) struct PathNumber(pub i64);

impl<S: Send + Sync> FromRequestParts<S> for PathNumber {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let PathText(text) = PathText::from_request_parts(parts, state).await?;
        text.parse().map(Self).map_err(|_| StoreError::Unknown(text).into())
    }
}

/// The address in the path, at the site in the query.
pub(super) struct PathHost(pub Host);

impl<S: Send + Sync> FromRequestParts<S> for PathHost {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let PathText(text) = PathText::from_request_parts(parts, state).await?;
        let address =
            text.trim().parse().map_err(|_| Refusal::bad_request(format!("{text:.80} is not an IP address")))?;
        let QueryString(SiteQuery { site }) = QueryString::from_request_parts(parts, state).await?;
        Ok(Self(Host { site: site.unwrap_or(0), address }))
    }
}

pub(super) struct JsonBody<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let body = Bytes::from_request(request, state).await.map_err(Refusal::bad_request)?;
        serde_json::from_slice(&body).map(Self).map_err(Refusal::bad_request)
    }
}

/// A form's names and values, trimmed, and without the fields that were left empty.
pub(super) struct FormFields(pub Vec<(String, String)>);

impl<S: Send + Sync> FromRequest<S> for FormFields {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let body = Bytes::from_request(request, state).await.map_err(Refusal::bad_request)?;
        serde_urlencoded::from_bytes(&body).map(Self::of).map_err(Refusal::bad_request)
    }
}

impl FormFields {
    pub fn of(mut fields: Vec<(String, String)>) -> Self {
        for (_, value) in &mut fields {
            *value = value.trim().to_owned();
        }
        fields.retain(|(_, value)| !value.is_empty());
        Self(fields)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    pub fn parse<T, E: Display>(&self, name: &str, parse: fn(&str) -> Result<T, E>) -> Result<Option<T>, Refusal> {
        self.text(name).map(parse).transpose().map_err(|error| Refusal::bad_request(format!("{name}: {error}")))
    }
}
