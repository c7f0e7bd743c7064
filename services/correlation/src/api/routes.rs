//! The REST API. `openapi.yaml` describes it, and a test holds the two together.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::MethodFilter as M,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spoor_correlator::{Correlator, Page, QueueQuery, StoreError, parse_assets, parse_events};
use spoor_findings::Judgement;

use super::{
    Call, Problem, Route,
    Scope::{Events, Read, Triage},
};
use crate::workers::now;

const MAX_EVENTS: usize = 10_000;

pub(super) const ROUTES: &[Route] = &[
    (M::GET, "/api/v1/openapi.json", None, |_| ok(document()?)),
    (M::GET, "/api/v1/status", Some(Read), |call| ok(call.server.desk.status()?)),
    (M::GET, "/api/v1/campaigns", Some(Read), campaigns),
    (M::GET, "/api/v1/campaigns/{id}", Some(Read), |call| ok(call.with(|core| core.campaign(&call.id))?)),
    (M::PUT, "/api/v1/campaigns/{id}/verdict", Some(Triage), give_verdict),
    (M::DELETE, "/api/v1/campaigns/{id}/verdict", Some(Triage), |call| judge(call, None, "")),
    (M::GET, "/api/v1/hosts/{address}", Some(Read), host),
    (M::GET, "/api/v1/suppressions", Some(Read), |call| {
        ok(call.with(|core| Ok(json!({ "items": core.suppressions })))?)
    }),
    (M::POST, "/api/v1/suppressions", Some(Triage), suppress),
    (M::DELETE, "/api/v1/suppressions/{number}", Some(Triage), end_suppression),
    (M::GET, "/api/v1/requests", Some(Read), |call| by_number(call, Correlator::requests, |request| request.number)),
    (M::POST, "/api/v1/requests/{number}/approve", Some(Triage), |call| decide(call, true)),
    (M::POST, "/api/v1/requests/{number}/reject", Some(Triage), |call| decide(call, false)),
    (M::GET, "/api/v1/audit", Some(Read), |call| by_number(call, Correlator::audit_trail, |entry| entry.number)),
    (M::GET, "/api/v1/assets", Some(Read), assets),
    (M::PUT, "/api/v1/assets", Some(Triage), upload_assets),
    (M::POST, "/api/v1/test-alert", Some(Triage), test_alert),
    (M::POST, "/api/v1/events", Some(Events), events),
];

type Answer = Result<Response, Problem>;

fn ok(body: impl Serialize) -> Answer {
    Ok(Json(body).into_response())
}

fn document() -> Result<Value, Problem> {
    serde_saphyr::from_str(include_str!("openapi.yaml"))
        .map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

fn campaigns(call: &Call) -> Answer {
    let query = call.query()?;
    ok(call.with(|core| core.queue(&query))?)
}

fn give_verdict(call: &Call) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        judgement: Judgement,
        note: Option<String>,
    }
    let Body { judgement, note } = call.json()?;
    judge(call, Some(judgement), &note.unwrap_or_default())
}

fn judge(call: &Call, judgement: Option<Judgement>, note: &str) -> Answer {
    ok(call.with(|core| core.judge(&call.id, judgement, call.actor(), note).and_then(|_| core.campaign(&call.id)))?)
}

fn host(call: &Call) -> Answer {
    let host = call.host()?;
    let mut record = json!(call.with(|core| core.host(host))?);
    match call.server.desk.host_view(host) {
        Ok(view) => record["graph"] = json!(view),
        Err(error) => record["problem"] = json!(error.to_string()),
    }
    ok(record)
}

fn suppress(call: &Call) -> Answer {
    let rule = call.json()?;
    let number = call.with(|core| core.suppress(rule, call.actor()))?;
    Ok((StatusCode::CREATED, Json(json!({ "number": number }))).into_response())
}

fn end_suppression(call: &Call) -> Answer {
    let number = call.number()?;
    call.with(|core| core.end_suppression(number, call.actor())).map(|()| StatusCode::NO_CONTENT.into_response())
}

fn decide(call: &Call, approve: bool) -> Answer {
    let number = call.number()?;
    ok(call.with(|core| core.decide(number, approve, call.actor()))?)
}

fn by_number<T: Serialize>(
    call: &Call,
    read: fn(&Correlator, i64, u32) -> Result<Vec<T>, StoreError>,
    number: fn(&T) -> i64,
) -> Answer {
    let query: QueueQuery = call.query()?;
    let (before, size) = (query.position(i64::MAX, |cursor| cursor.parse().ok())?, query.page_size()?);
    ok(Page::of(call.with(|core| read(core, before, size + 1))?, size, |item| number(item).to_string()))
}

fn assets(call: &Call) -> Answer {
    let query: QueueQuery = call.query()?;
    let (first, size) = (query.position(0_usize, |cursor| cursor.parse().ok())?, query.page_size()?);
    let assets = call.with(|core| core.asset_list())?.into_iter().skip(first).take(size as usize + 1);
    ok(Page::of(assets.collect(), size, |_| (first + size as usize).to_string()))
}

fn upload_assets(call: &Call) -> Answer {
    let assets = parse_assets(&call.body).map_err(Problem::bad)?;
    let count = assets.len();
    call.with(|core| core.upload_assets(assets, call.actor()))?;
    ok(json!({ "assets": count }))
}

fn test_alert(call: &Call) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Query {
        output: Option<String>,
    }
    let Query { output } = call.query()?;
    let id = call.with(|core| core.send_test_alert(output.as_deref(), call.actor()))?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "message_id": id }))).into_response())
}

fn events(call: &Call) -> Answer {
    let (events, receipt) = parse_events(&call.body, now(), MAX_EVENTS).map_err(Problem::bad)?;
    call.server.desk.take_events(events)?;
    let all_refused = receipt.refused > 0 && receipt.accepted + receipt.ignored == 0;
    Ok((if all_refused { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }, Json(receipt)).into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_document_lists_exactly_the_routes_and_their_scopes() {
        let Ok(document) = document() else { panic!("openapi.yaml does not parse") };
        let methods = [(M::GET, "get"), (M::PUT, "put"), (M::POST, "post"), (M::DELETE, "delete")];
        for (filter, path, scope, _) in ROUTES {
            let method = methods.iter().find(|(known, _)| known == filter).unwrap().1;
            let security: Vec<Value> = scope.iter().map(|scope| json!({ scope.name(): [] })).collect();
            assert_eq!(document["paths"][path][method]["security"], json!(security), "{method} {path}");
        }
        let paths = document["paths"].as_object().unwrap().values();
        let operations = paths.flat_map(|path| methods.iter().filter_map(|(_, method)| path.get(method)));
        assert_eq!(operations.count(), ROUTES.len());
    }
}
