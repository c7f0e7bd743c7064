//! The labels and annotations on what a tenant owns or refers to.

/// Holds the name of the tenant.
pub const TENANT_LABEL: &str = "spoor.dev/tenant";
/// Holds the tenant's UID, which a later tenant of the same name does not share.
pub const TENANT_UID_LABEL: &str = "spoor.dev/tenant-uid";
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
/// Its owner sets this to `"true"` on a Secret or a volume claim that TenantDetectors may refer to.
pub const SHARED_LABEL: &str = "spoor.dev/shared";
/// A digest of a Deployment's pod template.
pub const TEMPLATE_ANNOTATION: &str = "spoor.dev/template";
/// A digest of what the tenant's author controls. A template that changes while this does not is an upgrade.
pub const INPUTS_ANNOTATION: &str = "spoor.dev/inputs";
/// A digest, on a pod, of the credentials that it reads only at its start. A change restarts the pod.
pub const CREDENTIALS_ANNOTATION: &str = "spoor.dev/credentials";
/// The `credentialGeneration` that a tenant's Secret was issued for.
pub const GENERATION_ANNOTATION: &str = "spoor.dev/credential-generation";

/// The name under which the operator owns fields, in server-side apply.
pub const FIELD_MANAGER: &str = "spoor-operator";
