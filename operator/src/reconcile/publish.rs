//! Decides whether a tenant gets the Ingress that it asks for.

use jiff::Timestamp;

use super::{operator::Operator, validate::validate};
use crate::{
    api::{Kind, StoredTenant, TenantSpec},
    host_claims::Standing,
    inventory::Detail,
    mutex::lock,
};

/// A tenant that does not hold its host goes on as if it had asked for no Ingress.
pub fn claim_host(operator: &Operator, tenant: &StoredTenant, spec: &mut TenantSpec) -> Option<Standing> {
    let mut claims = lock(&operator.host_claims);
    if let Some(http) = &mut spec.ingest.http
        && let Some(ingress) = &http.ingress
    {
        let mut standing = claims.claim(tenant.uid(), &ingress.host, Timestamp::now());
        if !standing.holds {
            // The holder may just have been deleted, as when a tenant is made again.
            claims.retain(&operator.live_tenants());
            standing = claims.claim(tenant.uid(), &ingress.host, Timestamp::now());
        }
        if !standing.holds {
            http.ingress = None;
        }
        return Some(standing);
    }
    claims.release(tenant.uid());
    None
}

/// Runs before any tenant is reconciled. Claims that were made while no operator ran count in the order of the tenants'
/// creation, and not in whichever order they happen to be reconciled.
pub fn resume_host_claims(operator: &Operator) {
    let mut tenants = operator.tenants.state_filter(|tenant| tenant.metadata.deletion_timestamp.is_none());
    tenants.sort_by_key(|tenant| (tenant.metadata.creation_timestamp.clone(), tenant.uid().to_owned()));
    for tenant in &tenants {
        let mut published = None;
        for ((kind, _), entry) in operator.inventory.of_tenant(tenant) {
            if let (Kind::Ingress, Detail::Ingress(claim)) = (kind, entry.child.detail) {
                published = Some(claim);
            }
        }
        lock(&operator.host_claims).resume(tenant, published);
    }
    for tenant in &tenants {
        if let Ok(mut valid) = validate(tenant, &operator.config, operator) {
            claim_host(operator, tenant, &mut valid.spec);
        }
    }
}
