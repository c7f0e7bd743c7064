//! What the objects are built from.

use std::collections::BTreeMap;

use spoor_settings::SecretRef;

use crate::{
    api::{StoredTenant, TenantSpec},
    config::Config,
};

/// Everything that a tenant's objects depend on, other than its Secret.
pub struct BuildContext<'a> {
    pub config: &'a Config,
    pub tenant: &'a StoredTenant,
    /// With the defaults filled in.
    pub spec: &'a TenantSpec,
    /// A digest of each value that the settings refer to.
    pub secret_digests: &'a BTreeMap<SecretRef, String>,
    /// Changes when the NATS credentials do.
    pub keys_fingerprint: &'a str,
    /// Whether NATS has an authority of its own, and not a public one.
    pub private_nats_authority: bool,
    /// `None` leaves the count to whoever scales the Deployment.
    pub gpu_replicas: Option<u32>,
}
