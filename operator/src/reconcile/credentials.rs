//! Keeps a tenant's credentials current.

use super::{
    apply,
    look_up::mandatory_outputs_secret,
    observed::Observed,
    operator::Operator,
    tenant_state::{IssuedCredentials, TenantState},
};
use crate::{
    api::{Kind, StoredTenant},
    build,
    identity::{self, Credentials, IdentityError, TenantKeys},
    inventory::Detail,
};

/// The credentials that the tenant's Secret should hold now.
pub fn current<'a>(
    operator: &Operator,
    tenant: &StoredTenant,
    generation: u32,
    state: &'a mut TenantState,
) -> Result<&'a Credentials, IdentityError> {
    let keys = TenantKeys::new(&operator.root, tenant.uid(), generation);
    let validity = keys.validity(operator.config.certificate_seconds, identity::now());
    let issued = match state.issued.take() {
        Some(issued) if issued.generation == generation && issued.validity == validity => issued,
        _ => IssuedCredentials { generation, validity, credentials: keys.credentials(validity)? },
    };
    Ok(&state.issued.insert(issued).credentials)
}

/// A tenant whose spec has gone wrong keeps running as it was, which it can only do with valid certificates.
pub async fn renew_existing(
    operator: &Operator,
    tenant: &StoredTenant,
    observed: &Observed,
    state: &mut TenantState,
) -> Result<(), IdentityError> {
    let existing = observed.detail(Kind::Secret, &build::credentials_secret_name(tenant));
    let Some(&Detail::Secret { credential_generation }) = existing else { return Ok(()) };
    let credentials = current(operator, tenant, credential_generation, state)?;
    let secret = build::credentials_secret(tenant, credential_generation, credentials, operator.accounts.authority());
    if let Err(error) = apply::one(operator, tenant, secret).await {
        tracing::warn!(%error, "cannot renew the certificates");
    }
    if let Some(copies) = mandatory_outputs_secret(operator, tenant)
        && let Err(error) = apply::one(operator, tenant, copies).await
    {
        tracing::warn!(%error, "cannot renew the Secrets of the mandatory outputs");
    }
    Ok(())
}
