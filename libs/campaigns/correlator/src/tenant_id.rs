//! Who a correlator works for, and the ids that no other tenant has.

use crate::content_id;

/// The hexadecimal digits of a tag. With them, a message id still fits the 40 characters of CEF's `externalId`.
pub(crate) const TAG_LENGTH: usize = 8;

pub(crate) struct TenantId {
    pub name: String,
    /// On Kubernetes, where two tenants may have one name.
    pub namespace: Option<String>,
}

impl TenantId {
    /// Ends an id with this tenant's tag, unless it already does. Ids that come from traffic need it, because tenants
    /// use the same private addresses.
    pub fn scoped(&self, id: &str) -> String {
        let digest = content_id(format!("{}/{}", self.namespace.as_deref().unwrap_or_default(), self.name));
        let suffix = format!("-{}", &digest[..TAG_LENGTH]);
        if id.ends_with(&suffix) { id.to_owned() } else { format!("{id}{suffix}") }
    }

    /// A campaign that an earlier release raised has no tag in its own id, and gets one here.
    pub fn message_id(&self, campaign: &str, revision: u32) -> String {
        format!("{}-{revision}", self.scoped(campaign))
    }
}
