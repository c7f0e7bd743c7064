//! Lets a handler wait for the database or the graph without holding up the async runtime.

use std::sync::Arc;

use axum::http::StatusCode;
use spoor_correlator::{Correlator, StoreError};

use super::refusal::Refusal;
use crate::tenant::Tenant;

pub(super) async fn with_tenant<T: Send + 'static>(
    tenant: &Arc<Tenant>,
    work: impl FnOnce(&Tenant) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let tenant = tenant.clone();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // Boxed, so that tokio's task machinery is compiled once and not for each handler.
    let task: Box<dyn FnOnce() + Send> = Box::new(move || _ = sender.send(work(&tenant)));
    tokio::task::spawn_blocking(task).await?;
    receiver.await.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

pub(super) async fn with_correlator<T: Send + 'static>(
    tenant: &Arc<Tenant>,
    work: impl FnOnce(&mut Correlator) -> Result<T, StoreError> + Send + 'static,
) -> Result<T, Refusal> {
    with_tenant(tenant, |tenant| Ok(tenant.correlator.with(work)?)).await
}
