//! The console's pages and forms.

use std::collections::BTreeMap;

use axum::{
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Redirect, Response},
    routing::MethodFilter as M,
};
use maud::{Markup, html};
use spoor_correlator::{QueueQuery, Rule};
use spoor_settings::parse_range;
use spoor_text::by_name;

use super::{Medium, campaign, health, host, layout, queue, rules, session};
use crate::{
    api::{
        Call, Problem, Route,
        Scope::{Read, Triage},
    },
    workers::now,
};

pub(crate) const ROUTES: &[Route] = &[
    (M::GET, "/console.css", None, |_| Ok(([(CONTENT_TYPE, "text/css")], layout::STYLE).into_response())),
    (M::GET, "/sign-in", None, |_| Ok(session::form(None).into_response())),
    (M::POST, "/sign-in", None, session::sign_in),
    (M::POST, "/sign-out", None, |call| Ok(session::with_cookie(call, "", 0))),
    (M::GET, "/", Some(Read), show_queue),
    (M::GET, "/campaigns/{id}", Some(Read), show_campaign),
    (M::POST, "/campaigns/{id}", Some(Triage), judge),
    (M::GET, "/hosts", Some(Read), find_host),
    (M::GET, "/hosts/{address}", Some(Read), show_host),
    (M::POST, "/requests/{number}", Some(Triage), decide),
    (M::GET, "/suppressions", Some(Read), show_rules),
    (M::POST, "/suppressions", Some(Triage), suppress),
    (M::POST, "/suppressions/{number}", Some(Triage), end_suppression),
    (M::GET, "/audit", Some(Read), show_audit),
    (M::GET, "/health", Some(Read), |call| {
        page(call, "Health", health::view(&call.server.desk.status()?, medium(call)))
    }),
    (M::POST, "/health", Some(Triage), test_alert),
];

type Answer = Result<Response, Problem>;

pub(crate) fn refusal(Problem(status, message): Problem) -> Response {
    if status == StatusCode::UNAUTHORIZED {
        return Redirect::to("/sign-in").into_response();
    }
    (status, layout::bare("That did not work", html! { p.problem { (message) } a href="/" { "Back to the queue" } }))
        .into_response()
}

/// A form's fields, without those left empty.
pub(super) fn fields(call: &Call) -> Result<Vec<(String, String)>, Problem> {
    let fields: Vec<(String, String)> = serde_urlencoded::from_bytes(&call.body).map_err(Problem::bad)?;
    Ok(fields
        .into_iter()
        .map(|(name, value)| (name, value.trim().to_owned()))
        .filter(|(_, value)| !value.is_empty())
        .collect())
}

fn field<T, E: ToString>(call: &Call, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>, Problem> {
    let value = fields(call)?.into_iter().find(|(key, _)| key == name).map(|(_, value)| parse(&value));
    value.transpose().map_err(|error| Problem::bad(format!("{name}: {}", error.to_string())))
}

fn medium(call: &Call) -> Medium {
    if call.holder.as_ref().is_some_and(|holder| holder.may(Triage)) { Medium::Triage } else { Medium::ReadOnly }
}

fn page(call: &Call, section: &str, content: Markup) -> Answer {
    Ok(layout::served(&call.server.desk.tenant, call.actor(), section, content).into_response())
}

fn go(path: &str) -> Answer {
    Ok(Redirect::to(path).into_response())
}

fn show_queue(call: &Call) -> Answer {
    let query: QueueQuery = call.query()?;
    let (items, counts) = call.with(|core| Ok((core.queue(&query)?, core.counts()?)))?;
    page(call, "Queue", queue::view(query.state, &items, &counts, medium(call)))
}

fn show_campaign(call: &Call) -> Answer {
    page(call, "Queue", campaign::view(&call.with(|core| core.campaign(&call.id))?, medium(call)))
}

fn judge(call: &Call) -> Answer {
    let (judgement, note) =
        (field(call, "judgement", by_name)?, field(call, "note", str::parse::<String>)?.unwrap_or_default());
    go(&format!("/campaigns/{}", call.with(|core| core.judge(&call.id, judgement, call.actor(), &note))?.id))
}

fn find_host(call: &Call) -> Answer {
    let address = call.query::<BTreeMap<String, String>>()?.remove("address").unwrap_or_default();
    go(&format!("/hosts/{}", address.trim().parse::<std::net::IpAddr>().map_err(Problem::bad)?))
}

fn show_host(call: &Call) -> Answer {
    let host = call.host()?;
    let graph = call.server.desk.host_view(host).map_err(|error| error.to_string());
    page(call, "Host", host::view(&call.with(|core| core.host(host))?, &graph, medium(call)))
}

fn decide(call: &Call) -> Answer {
    let (number, approve) = (call.number()?, field(call, "approve", str::parse)?.unwrap_or(false));
    go(&format!("/campaigns/{}", call.with(|core| core.decide(number, approve, call.actor()))?.campaign))
}

fn show_rules(call: &Call) -> Answer {
    let rules = call.with(|core| Ok(core.suppressions.clone()))?;
    page(call, "Suppressions", rules::suppressions(&rules, &call.query()?, medium(call)))
}

fn suppress(call: &Call) -> Answer {
    let rule = Rule {
        reason: field(call, "reason", str::parse)?.unwrap_or_default(),
        expires: now().plus_seconds(i64::from(field(call, "days", str::parse::<u16>)?.unwrap_or(0)) * 86_400),
        host: field(call, "host", parse_range)?,
        peer: field(call, "peer", parse_range)?,
        port: field(call, "port", str::parse)?,
        behaviour: field(call, "behaviour", by_name)?,
    };
    call.with(|core| core.suppress(rule, call.actor()))?;
    go("/suppressions")
}

fn end_suppression(call: &Call) -> Answer {
    let number = call.number()?;
    call.with(|core| core.end_suppression(number, call.actor()))?;
    go("/suppressions")
}

fn show_audit(call: &Call) -> Answer {
    let (requests, entries) =
        call.with(|core| Ok((core.requests(i64::MAX, 100)?, core.audit_trail(i64::MAX, 200)?)))?;
    page(call, "Response", rules::response(&requests, &entries, medium(call)))
}

fn test_alert(call: &Call) -> Answer {
    let output = field(call, "output", str::parse::<String>)?;
    call.with(|core| core.send_test_alert(output.as_deref(), call.actor()))?;
    go("/health")
}
