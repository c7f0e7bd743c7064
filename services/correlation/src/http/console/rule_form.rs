//! The form for new suppression rules. A rule is saved only after its preview has been shown.

use std::sync::Arc;

use axum::{
    Extension,
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use spoor_api::Rule;
use spoor_correlator::{Correlator, StoreError, content_id};
use spoor_pages::{
    Medium,
    suppressions::{Draft, field_name},
};
use spoor_records::Time;
use spoor_settings::parse_range;
use spoor_text::by_name;

use super::pages::Viewer;
use crate::{
    clock::now,
    http::{
        blocking::with_correlator,
        extract::{FormFields, QueryString},
        refusal::Refusal,
    },
    tenant::Tenant,
    tokens::Principal,
};

/// The query fills in the form: from a `campaign`, or with the fields of one rule.
pub(super) async fn show(
    viewer: Viewer,
    QueryString(query): QueryString<Vec<(String, String)>>,
) -> Result<Response, Refusal> {
    let query = FormFields::of(query);
    let mut draft = read_draft(&query)?;
    if let Some(id) = query.text("campaign").map(str::to_owned) {
        let suggested = with_correlator(&viewer.tenant, move |correlator| correlator.suggest_rules(&id)).await?;
        draft.rules = suggested.items;
        draft.is_incomplete = !suggested.complete;
    }
    page(viewer, draft).await
}

pub(super) async fn submit(
    State(tenant): State<Arc<Tenant>>,
    Extension(caller): Extension<Principal>,
    viewer: Viewer,
    form: FormFields,
) -> Result<Response, Refusal> {
    let mut draft = read_draft(&form)?;
    // The button that saves carries the fingerprint of the rules that were previewed.
    if form.text("save") == Some(&fingerprint(&draft.rules)) {
        let rules = draft.rules.clone();
        match with_correlator(&tenant, move |correlator| correlator.suppress_all(rules, &caller.name)).await {
            Ok(_) => return Ok(Redirect::to("/suppressions").into_response()),
            Err(refusal) => draft.mistake = Some(refusal.message),
        }
    } else if draft.rules.is_empty() {
        draft.mistake = Some(Rule::NEEDS_CONDITION.into());
    } else if form.text("save").is_some() {
        draft.mistake = Some("Nothing is saved yet, because you changed the rules. Check what they hide now.".into());
    }
    page(viewer, draft).await
}

async fn page(viewer: Viewer, mut draft: Draft) -> Result<Response, Refusal> {
    let may_add = viewer.medium == Medium::Triage;
    let (rules, draft) = with_correlator(&viewer.tenant, move |correlator| {
        if may_add && !draft.rules.is_empty() {
            add_preview(correlator, &mut draft)?;
        }
        Ok((correlator.suppressions(), draft))
    })
    .await?;
    Ok(viewer.page("Suppressions", spoor_pages::suppressions::view(&rules, &draft, viewer.medium)).into_response())
}

fn add_preview(correlator: &Correlator, draft: &mut Draft) -> Result<(), StoreError> {
    match correlator.preview_rules(draft.rules.clone()) {
        Ok(preview) => draft.preview = Some((preview, fingerprint(&draft.rules))),
        Err(StoreError::Invalid(mistake)) => draft.mistake = Some(mistake),
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Of the conditions alone.
fn fingerprint(rules: &[Rule]) -> String {
    let conditions: Vec<Rule> =
        rules.iter().map(|rule| Rule { reason: String::new(), expires: Time(0), ..rule.clone() }).collect();
    content_id(format!("{conditions:?}"))
}

/// Leaves out the rows that are empty or marked to be left out.
fn read_draft(form: &FormFields) -> Result<Draft, Refusal> {
    let days = form.parse("days", str::parse)?.unwrap_or(Rule::USUAL_DAYS);
    let reason = form.text("reason").unwrap_or_default().to_owned();
    let blank =
        Rule { reason: reason.clone(), expires: now().plus_seconds(i64::from(days) * 86_400), ..Rule::default() };
    let mut rules = Vec::new();
    for row in 0..Rule::MAX_AT_ONCE {
        let name = |field| field_name(field, row);
        let rule = Rule {
            host: form.parse(&name("host"), parse_range)?,
            site: form.parse(&name("site"), str::parse)?,
            peer: form.parse(&name("peer"), parse_range)?,
            port: form.parse(&name("port"), str::parse)?,
            behaviour: form.parse(&name("behaviour"), by_name)?,
            signal: form.parse(&name("signal"), by_name)?,
            // A browser sends each line break as CRLF.
            description: form.text(&name("description")).map(|text| text.replace("\r\n", "\n")),
            ..blank.clone()
        };
        if rule != blank && form.text(&name("omit")).is_none() {
            rules.push(rule);
        }
    }
    Ok(Draft { rules, days, reason, is_incomplete: false, preview: None, mistake: None })
}
