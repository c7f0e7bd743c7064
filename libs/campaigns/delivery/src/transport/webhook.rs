//! A POST that is signed as the Standard Webhooks specification describes.

use std::time::SystemTime;

use data_encoding::BASE64;
use ring::hmac;
use spoor_http::{Egress, Http, OutboundError};
use spoor_records::Time;
use spoor_settings::Output;

use super::http_output::{HttpOutput, cause_of, unanswered};
use crate::destination::{Cause, Destination, Failure, Message};

pub(super) struct Webhook {
    http: Http,
    url: String,
    key: hmac::Key,
}

impl Webhook {
    pub fn new(output: &Output, egress: &Egress) -> Result<Self, OutboundError> {
        let HttpOutput { http, token, .. } = HttpOutput::new(output, egress)?;
        let key = match token.strip_prefix("whsec_") {
            Some(encoded) => BASE64.decode(encoded.as_bytes()).ok(),
            None => Some(token.into_bytes()),
        };
        let key = key.ok_or_else(|| OutboundError::Setting("what follows whsec_ in the token is not base64".into()))?;
        Ok(Self { http, url: output.url.clone(), key: hmac::Key::new(hmac::HMAC_SHA256, &key) })
    }
}

impl Destination for Webhook {
    fn send(&mut self, message: &Message) -> Result<(), Failure> {
        let now = (Time::from(SystemTime::now()).0 / Time::MICROS_PER_SECOND).to_string();
        let signed = hmac::sign(&self.key, format!("{}.{now}.{}", message.id, message.body).as_bytes());
        let signature = format!("v1,{}", BASE64.encode(signed.as_ref()));
        let headers = [
            ("content-type", if message.is_json() { "application/json" } else { "text/plain; charset=utf-8" }),
            ("webhook-id", &message.id),
            ("webhook-timestamp", &now),
            ("webhook-signature", &signature),
        ];
        let reply = self.http.send("POST", &self.url, &headers, &message.body).map_err(unanswered)?;
        if reply.is_success() {
            return Ok(());
        }
        let cause = if matches!(reply.status, 400 | 409 | 422) { Cause::Message } else { cause_of(reply.status) };
        Err(Failure::of_reply(&reply, "", cause))
    }
}
