//! The parts of the OpenAPI document that no handler or type gives.

use std::sync::Arc;

use axum::{
    Extension, Json,
    response::{IntoResponse, Response},
};
use spoor_api::{ErrorBody, Scope};
use utoipa::openapi::{
    ComponentsBuilder, Content, InfoBuilder, OpenApi, OpenApiBuilder, Paths, Ref, ResponseBuilder,
    security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme},
};

const REFUSAL: &str = "Refusal";

/// This document
#[utoipa::path(
    get, path = "/api/v1/openapi.json", operation_id = "getDocument",
    responses((status = 200, description = "Done", body = Object)),
)]
pub(super) async fn get(Extension(document): Extension<Arc<OpenApi>>) -> Response {
    Json(&*document).into_response()
}

pub(super) fn without_paths() -> OpenApi {
    let refusal = ResponseBuilder::new()
        .description("400 for a mistake, 401 with no valid token, 403 with another scope's, 404, 409 if it no longer fits the state of things, or 413")
        .content("application/json", Content::new(Some(Ref::from_schema_name("ErrorBody"))));
    let mut components = ComponentsBuilder::new().schema_from::<ErrorBody>().response(REFUSAL, refusal);
    for scope in Scope::ALL {
        let description = match scope {
            Scope::Read => "A read or triage token.",
            Scope::Triage => "A triage token.",
            Scope::Events => "An events token.",
        };
        let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(description)).build();
        components = components.security_scheme(scope.name(), SecurityScheme::Http(bearer));
    }
    let info = InfoBuilder::new()
        .title("Spoor")
        .version("1")
        .description(Some("One tenant's campaigns. A body may have 16 MiB."));
    OpenApiBuilder::new().info(info).components(Some(components.build())).build()
}

/// Adds to each operation the token that it needs, and the refusals that any of them can give.
pub(super) fn describe_guard(paths: &mut Paths, scope: Option<Scope>) {
    let requirement = scope.map(|scope| SecurityRequirement::new(scope.name(), Vec::<String>::new()));
    for path in paths.paths.values_mut() {
        let operations = [&mut path.get, &mut path.put, &mut path.post, &mut path.patch, &mut path.delete];
        for operation in operations.into_iter().flatten() {
            // utoipa would tag it with the path of its Rust module.
            operation.tags = None;
            operation.security = Some(Vec::from_iter(requirement.clone()));
            operation.responses.responses.insert("default".into(), Ref::from_response_name(REFUSAL).into());
        }
    }
}
