//! The console's routes, and who may use each.

mod forms;
mod pages;
mod rule_form;
mod separation_form;
mod sign_in;

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, Uri},
    middleware::map_response,
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use spoor_api::Scope::{Read, Triage};
use spoor_pages::layout;

use super::{
    guard::{Credential, guarded},
    refusal::Refusal,
};
use crate::tenant::Tenant;

pub(super) fn router() -> Router<Arc<Tenant>> {
    let routes = [
        ("/console.css", None, get(pages::style_sheet)),
        ("/sign-in", None, get(sign_in::form)),
        ("/sign-in", None, post(sign_in::sign_in)),
        ("/sign-out", None, post(sign_in::sign_out)),
        ("/", Some(Read), get(pages::queue)),
        ("/campaigns/{id}", Some(Read), get(pages::campaign)),
        ("/campaigns/{id}", Some(Triage), post(forms::judge)),
        ("/campaigns/{id}/hosts", Some(Triage), post(separation_form::separate)),
        ("/hosts", Some(Read), get(forms::find_host)),
        ("/hosts/{address}", Some(Read), get(pages::host)),
        ("/requests/{number}", Some(Triage), post(forms::decide)),
        ("/suppressions", Some(Read), get(rule_form::show)),
        ("/suppressions", Some(Triage), post(rule_form::submit)),
        ("/suppressions/{number}", Some(Triage), post(forms::end_suppression)),
        ("/audit", Some(Read), get(pages::response)),
        ("/health", Some(Read), get(pages::health)),
        ("/health", Some(Triage), post(forms::send_test_alert)),
    ];
    let mut router = Router::new();
    for (path, scope, route) in routes {
        router = router.route(path, guarded(route, Credential::SessionCookie, scope));
    }
    router.route_layer(map_response(show_refusal))
}

async fn show_refusal(uri: Uri, response: Response) -> Response {
    match response.extensions().get::<Refusal>() {
        None => response,
        Some(refusal) if refusal.status == StatusCode::UNAUTHORIZED => Redirect::to("/sign-in").into_response(),
        Some(refusal) => {
            let campaign = campaign_page_of(&uri).filter(|_| refusal.status != StatusCode::NOT_FOUND);
            (refusal.status, Html(layout::error_page(&refusal.message, campaign.as_deref()))).into_response()
        }
    }
}

fn campaign_page_of(uri: &Uri) -> Option<String> {
    let id = uri.path().strip_prefix("/campaigns/")?.split('/').next()?;
    Some(format!("/campaigns/{id}"))
}
