#![allow(clippy::unwrap_used)]

use std::{collections::BTreeMap, fs::File};

use flate2::read::GzDecoder;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use spoor_api::*;
use spoor_findings::Judgement;
use spoor_http::testing::MockServer;
use spoor_settings::Asset;

/// What 0.1.0 answered, by path.
fn recorded_answers(sample: &str) -> BTreeMap<String, Value> {
    let path = format!("{}/../../../samples/0.1.0/{sample}/api.json.gz", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_reader(GzDecoder::new(File::open(path).unwrap())).unwrap()
}

fn read_and_write<T: DeserializeOwned + Serialize>(answer: &Value) -> Value {
    serde_json::to_value(T::deserialize(answer).unwrap()).unwrap()
}

/// Scores are f32, whose digits as an f64 depend on the way that they were written.
fn round_to_f32(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => *value = (number.as_f64().unwrap() as f32).into(),
        Value::Array(items) => items.iter_mut().for_each(round_to_f32),
        Value::Object(fields) => fields.values_mut().for_each(round_to_f32),
        _ => {}
    }
}

/// A later release may add fields, but may not lose or change one.
fn drop_newer_fields(written: &mut Value, recorded: &Value) {
    match written {
        Value::Object(fields) => {
            fields.retain(|name, _| recorded.get(name).is_some());
            for (name, value) in fields {
                drop_newer_fields(value, &recorded[name]);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                drop_newer_fields(item, &recorded[index]);
            }
        }
        _ => {}
    }
}

#[test]
fn the_types_hold_all_that_the_first_release_answered() {
    for (path, mut answer) in recorded_answers("standalone").into_iter().chain(recorded_answers("services")) {
        let mut written = match path.split(['/', '?']).next().unwrap() {
            "status" => read_and_write::<Status>(&answer),
            "suppressions" => read_and_write::<SuppressionList>(&answer),
            "requests" => read_and_write::<Page<ContainmentRequest>>(&answer),
            "assets" => read_and_write::<Page<Asset>>(&answer),
            "audit" => read_and_write::<Page<AuditEntry>>(&answer),
            "hosts" => read_and_write::<HostDetail>(&answer),
            _ if path.starts_with("campaigns?") => read_and_write::<Page<QueueItem>>(&answer),
            _ => read_and_write::<CampaignDetail>(&answer),
        };
        round_to_f32(&mut answer);
        round_to_f32(&mut written);
        drop_newer_fields(&mut written, &answer);
        assert_eq!(written, answer, "{path}");
    }
}

#[test]
fn a_call_carries_the_first_token_and_keeps_text_as_text() {
    let server = MockServer::start(&[(200, "", r#"{"items": [], "next": null}"#)]);
    let client = Client::new(&format!("{}/", server.url), "# Ours\nada first-token\nsecond-token\n").unwrap();
    client.campaigns(&QueueQuery { state: State::Review, limit: None, cursor: Some("a&b".into()) }).unwrap();
    assert!(client.undo_verdict("../assets").is_err());

    let [request] = &server.requests()[..] else { unreachable!("the server takes one request") };
    assert!(request.starts_with("GET /api/v1/campaigns?state=review&cursor=a%26b "), "{request}");
    assert!(request.contains("authorization: Bearer first-token\r\n"), "{request}");
}

#[test]
fn a_refusal_gives_its_reason_in_printable_text() {
    let server = MockServer::start(&[(403, "", r#"{"error": "this needs\u001ba triage token"}"#), (404, "", "<html>")]);
    let client = Client::new(&server.url, "token").unwrap();
    let verdict = VerdictBody { judgement: Judgement::TruePositive, note: None };
    let refusal = client.give_verdict("abc", &verdict).unwrap_err();
    assert_eq!(refusal.to_string(), "the API answered 403: this needs a triage token");
    assert_eq!(client.status().unwrap_err().to_string(), "the API answered 404: is it Spoor's?");
}
