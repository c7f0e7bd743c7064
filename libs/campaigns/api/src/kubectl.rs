//! The way to a tenant through kubectl, which knows every kind of kubeconfig and login.
//!
//! A port-forward passes NetworkPolicies, and is allowed by RBAC on the tenant's namespace.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use spoor_settings::{ApiSettings, SecretRef};

use crate::Scope;

const NO_KUBECTL: &str = "cannot run kubectl; install it, or name an API with --url";
const TENANT_KIND: &str = "tenantdetectors.spoor.dev";

/// Which cluster to ask, and which of its tenants. What is not given is left to kubectl, or means all.
#[derive(Clone, Debug, Default)]
pub struct TenantSelector {
    pub tenant: Option<String>,
    pub namespace: Option<String>,
    pub context: Option<String>,
    pub kubeconfig: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Tenant {
    namespace: String,
    name: String,
}

/// Lasts until it is dropped.
pub(crate) struct PortForward {
    kubectl: Child,
    pub url: String,
}

/// Of each Kubernetes object, only the fields that are needed here.
#[derive(Deserialize)]
struct TenantList {
    items: Vec<TenantDetector>,
}

#[derive(Deserialize)]
struct TenantDetector {
    metadata: Tenant,
    #[serde(default)]
    spec: TenantSpec,
}

#[derive(Default, Deserialize)]
struct TenantSpec {
    paused: Option<bool>,
}

#[derive(Deserialize)]
struct EnvironmentVariable {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct ServiceSettings {
    #[serde(default)]
    api: ApiSettings,
}

#[derive(Deserialize)]
struct Secret {
    #[serde(default)]
    data: BTreeMap<String, String>,
}

impl Tenant {
    fn deployment(&self) -> String {
        format!("deployment/{}-correlation", self.name)
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Drop for PortForward {
    fn drop(&mut self) {
        _ = self.kubectl.kill().and_then(|()| self.kubectl.wait());
    }
}

impl TenantSelector {
    /// The selected tenants that are not paused. It is an error if there is none.
    pub(crate) fn tenants(&self) -> Result<Vec<Tenant>> {
        let list: TenantList = match self.namespace.as_deref() {
            // Whoever may not list every namespace gets the context's.
            None => self.get(None, &[TENANT_KIND, "--all-namespaces"]).or_else(|_| self.get(None, &[TENANT_KIND]))?,
            namespace => self.get(namespace, &[TENANT_KIND])?,
        };
        let mut tenants = Vec::new();
        for TenantDetector { metadata: tenant, spec } in list.items {
            let is_selected = self.tenant.as_ref().is_none_or(|name| *name == tenant.name);
            if is_selected && spec.paused != Some(true) {
                tenants.push(tenant);
            }
        }
        match &self.tenant {
            Some(name) if tenants.is_empty() => bail!("found no running TenantDetector named {name}"),
            None if tenants.is_empty() => bail!("found no running TenantDetector"),
            _ => Ok(tenants),
        }
    }

    /// The text of the Secret that holds a scope's tokens.
    pub(crate) fn tokens(&self, tenant: &Tenant, scope: Scope) -> Result<String> {
        let settings = self.api_settings(tenant)?;
        let generated = SecretRef { secret_name: format!("{}-credentials", tenant.name), key: scope.file_name() };
        let SecretRef { secret_name, key } = scope.secret(&settings).unwrap_or(&generated);
        let secret: Secret = self.get(Some(&tenant.namespace), &[&format!("secret/{secret_name}")])?;
        let encoded = secret.data.get(key).with_context(|| format!("the Secret {secret_name} has no key {key}"))?;
        Ok(String::from_utf8(data_encoding::BASE64.decode(encoded.as_bytes())?)?)
    }

    pub(crate) fn forward_port(&self, tenant: &Tenant) -> Result<PortForward> {
        let arguments =
            ["port-forward", "--address=127.0.0.1", "--pod-running-timeout=5s", &tenant.deployment(), ":api"];
        let mut command = self.command(Some(&tenant.namespace), &arguments);
        let kubectl = command.stdout(Stdio::piped()).spawn().context(NO_KUBECTL)?;
        // Made at once, so that kubectl is ended if anything below fails.
        let mut forward = PortForward { kubectl, url: String::new() };

        let mut output = BufReader::new(forward.kubectl.stdout.take().context(NO_KUBECTL)?);
        let mut first_line = String::new();
        output.read_line(&mut first_line)?;
        let address = first_line.split(' ').find(|word| word.starts_with("127.0.0.1:"));
        forward.url = format!("http://{}", address.context("kubectl port-forward failed")?);
        // It writes a line for each connection, and would stop if nobody read them.
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        Ok(forward)
    }

    /// The Deployment has the settings with the chart's defaults filled in, which the TenantDetector has not.
    fn api_settings(&self, tenant: &Tenant) -> Result<ApiSettings> {
        let deployment: Value = self.get(Some(&tenant.namespace), &[&tenant.deployment()])?;
        let environment = &deployment["spec"]["template"]["spec"]["containers"][0]["env"];
        let variables = Option::<Vec<EnvironmentVariable>>::deserialize(environment)?.unwrap_or_default();
        let variable = variables.into_iter().find(|variable| variable.name == "SPOOR_SETTINGS");
        let Some(json) = variable.and_then(|variable| variable.value) else { return Ok(ApiSettings::default()) };
        let settings: ServiceSettings = serde_json::from_str(&json).context("cannot read the tenant's settings")?;
        Ok(settings.api)
    }

    fn get<T: DeserializeOwned>(&self, namespace: Option<&str>, what: &[&str]) -> Result<T> {
        let arguments = [&["get", "--output=json"], what].concat();
        let output = self.command(namespace, &arguments).output().context(NO_KUBECTL)?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{}", complaint.lines().last().unwrap_or("kubectl failed"));
        serde_json::from_slice(&output.stdout).context("cannot read kubectl's answer")
    }

    fn command(&self, namespace: Option<&str>, arguments: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command.args(arguments);
        let options = [
            ("context", self.context.as_deref()),
            ("kubeconfig", self.kubeconfig.as_deref()),
            ("namespace", namespace),
        ];
        for (name, value) in options {
            if let Some(value) = value {
                command.arg(format!("--{name}={value}"));
            }
        }
        command
    }
}
