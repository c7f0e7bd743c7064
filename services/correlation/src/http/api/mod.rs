//! The REST API's routes, and who may use each. The OpenAPI document comes from the same table.

mod assets;
mod campaigns;
mod document;
mod events;
mod response;
mod set_aside;
mod status;
mod suppressions;

use std::sync::Arc;

use axum::{Extension, Router};
use spoor_api::Scope::{Events, Read, Triage};
use utoipa::openapi::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::guard::{Credential, guarded};
use crate::tenant::Tenant;

pub(super) fn router() -> Router<Arc<Tenant>> {
    let (router, document) = router_and_document();
    router.route_layer(Extension(Arc::new(document)))
}

fn router_and_document() -> (Router<Arc<Tenant>>, OpenApi) {
    let table = [
        (None, routes!(document::get)),
        (Some(Read), routes!(status::get)),
        (Some(Triage), routes!(status::send_test_alert)),
        (Some(Read), routes!(set_aside::list)),
        (Some(Triage), routes!(set_aside::discard)),
        (Some(Read), routes!(campaigns::list)),
        (Some(Read), routes!(campaigns::get)),
        (Some(Triage), routes!(campaigns::give_verdict)),
        (Some(Triage), routes!(campaigns::undo_verdict)),
        (Some(Triage), routes!(campaigns::remove_hosts)),
        (Some(Triage), routes!(campaigns::split)),
        (Some(Read), routes!(assets::get_host)),
        (Some(Read), routes!(assets::list)),
        (Some(Triage), routes!(assets::upload)),
        (Some(Read), routes!(suppressions::list)),
        (Some(Read), routes!(suppressions::suggest)),
        (Some(Triage), routes!(suppressions::preview)),
        (Some(Triage), routes!(suppressions::add)),
        (Some(Triage), routes!(suppressions::end)),
        (Some(Read), routes!(response::list_requests)),
        (Some(Triage), routes!(response::approve)),
        (Some(Triage), routes!(response::reject)),
        (Some(Triage), routes!(response::retry)),
        (Some(Triage), routes!(response::recall)),
        (Some(Read), routes!(response::list_audit)),
        (Some(Events), routes!(events::send)),
    ];
    let mut router = OpenApiRouter::with_openapi(document::without_paths());
    for (scope, (schemas, mut paths, route)) in table {
        document::describe_guard(&mut paths, scope);
        router = router.routes((schemas, paths, guarded(route, Credential::BearerToken, scope)));
    }
    router.split_for_parts()
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    /// The committed copy shows a reviewer what a change does to the API.
    #[test]
    fn the_openapi_document_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.json");
        let (_, document) = super::router_and_document();
        let current = document.to_pretty_json().unwrap() + "\n";
        if env::var_os("SPOOR_GENERATE").is_some() {
            fs::write(path, &current).unwrap();
        }
        let is_current = fs::read_to_string(path).unwrap() == current;
        assert!(is_current, "openapi.json is stale; run `SPOOR_GENERATE=1 cargo test -p spoor-correlation --lib`");
    }
}
