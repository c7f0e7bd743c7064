//! Splunk's HTTP Event Collector.

use serde_json::{Value, json};
use spoor_http::{Egress, Http, OutboundError};
use spoor_settings::Output;
use spoor_text::name_of;

use super::http_output::{HttpOutput, cause_of, unanswered};
use crate::destination::{Cause, Destination, Failure, Message};

/// A token with indexer acknowledgement refuses requests that name no channel. Other tokens ignore it.
const CHANNEL: &str = "53504f4f-5200-4000-8000-000000000001";

pub(super) struct Splunk {
    http: Http,
    url: String,
    authorization: String,
    index: Option<String>,
}

impl Splunk {
    pub fn new(output: &Output, egress: &Egress) -> Result<Self, OutboundError> {
        let HttpOutput { http, endpoint, token } = HttpOutput::new(output, egress)?;
        let url = match endpoint.path.as_str() {
            "" | "/" => format!("{}/services/collector/event", output.url.trim_end_matches('/')),
            _ => output.url.clone(),
        };
        Ok(Self { http, url, authorization: format!("Splunk {token}"), index: output.index.clone() })
    }
}

impl Destination for Splunk {
    fn send(&mut self, message: &Message) -> Result<(), Failure> {
        let mut envelope = json!({
            "time": message.time.seconds(),
            "source": "spoor",
            "sourcetype": format!("spoor:{}", name_of(message.format)),
            "fields": { "tenant": message.tenant, "message_id": message.id },
            "event": if message.is_json() { serde_json::from_str(&message.body)? } else { json!(message.body) },
        });
        if let Some(namespace) = &message.namespace {
            envelope["fields"]["namespace"] = json!(namespace);
        }
        if let Some(index) = &self.index {
            envelope["index"] = json!(index);
        }
        let headers = [
            ("authorization", self.authorization.as_str()),
            ("content-type", "application/json"),
            ("x-splunk-request-channel", CHANNEL),
        ];
        let reply = self.http.send("POST", &self.url, &headers, &envelope.to_string()).map_err(unanswered)?;
        let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let Some(code) = answer["code"].as_u64() else {
            // Splunk Web, or a proxy's sign-in page, answers 200 and stores nothing.
            return Err(Failure::of_reply(&reply, ", but not as an HTTP Event Collector does", cause_of(reply.status)));
        };
        if reply.is_success() {
            return Ok(());
        }
        let text: String = answer["text"].as_str().unwrap_or_default().chars().take(200).collect();
        // No data, invalid format, no event, a blank event, bad indexed fields. Any other code holds for every message.
        let about_the_event = matches!(code, 5 | 6 | 12 | 13 | 15) || reply.status == 413;
        let cause = if about_the_event { Cause::Message } else { Cause::Destination };
        Err(Failure::of_reply(&reply, &format!(": {text} (code {code})"), cause))
    }
}
