//! The way to a tenant through kubectl, which knows every kind of kubeconfig and login.
//!
//! A port-forward passes NetworkPolicies, and is allowed by RBAC on the tenant's namespace.

use std::{
    fmt,
    io::{self, BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use spoor_correlation::Scope;
use spoor_settings::{CorrelationSettings, SecretRef};

use super::{Client, TenantArgs};

const NO_KUBECTL: &str = "cannot run kubectl; install it, or name an API with --url";

pub(super) struct Tenant {
    namespace: String,
    name: String,
}

impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub(super) struct Tunnel(Child);

impl Drop for Tunnel {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn kubectl(args: &TenantArgs, namespace: Option<&str>, arguments: &[&str]) -> Command {
    let options =
        [("context", args.context.as_deref()), ("kubeconfig", args.kubeconfig.as_deref()), ("namespace", namespace)];
    let mut command = Command::new("kubectl");
    command.args(arguments).args(options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", (*value)?))));
    command
}

fn get(args: &TenantArgs, namespace: Option<&str>, what: &[&str]) -> Result<Value> {
    let output = kubectl(args, namespace, &[&["get", "--output=json"], what].concat()).output().context(NO_KUBECTL)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.lines().last().unwrap_or("kubectl failed"));
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub(super) fn tenants(args: &TenantArgs) -> Result<Vec<Tenant>> {
    const KIND: &str = "tenantdetectors.spoor.dev";
    let list = match args.namespace.as_deref() {
        None => get(args, None, &[KIND, "--all-namespaces"]).or_else(|_| get(args, None, &[KIND])),
        namespace => get(args, namespace, &[KIND]),
    }?;
    let text = |item: &Value, key: &str| item["metadata"][key].as_str().unwrap_or_default().to_owned();
    let items = list["items"].as_array().into_iter().flatten().filter(|item| item["spec"]["paused"] != true);
    let mut tenants: Vec<_> =
        items.map(|item| Tenant { namespace: text(item, "namespace"), name: text(item, "name") }).collect();
    tenants.retain(|tenant| args.tenant.as_ref().is_none_or(|wanted| *wanted == tenant.name));
    ensure!(
        !tenants.is_empty(),
        "found no running TenantDetector{}",
        args.tenant.as_ref().map_or(String::new(), |name| format!(" named {name}"))
    );
    Ok(tenants)
}

/// The Deployment has the settings with the chart's defaults filled in, which the TenantDetector has not.
fn token(args: &TenantArgs, tenant: &Tenant, deployment: &str, scope: Scope) -> Result<String> {
    let deployment = get(args, Some(&tenant.namespace), &[deployment])?;
    let mut variables = deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array().into_iter().flatten();
    let settings =
        variables.find(|variable| variable["name"] == "SPOOR_SETTINGS").and_then(|found| found["value"].as_str());
    let settings: Value = serde_json::from_str(settings.unwrap_or("{}"))?;
    let api = serde_json::from_value(settings["api"].clone()).unwrap_or(CorrelationSettings::default().api);
    let generated = SecretRef { secret_name: format!("{}-credentials", tenant.name), key: scope.file_name() };
    let SecretRef { secret_name, key } = scope.secret(&api).unwrap_or(&generated);
    let secret = get(args, Some(&tenant.namespace), &[&format!("secret/{secret_name}")])?;
    let encoded = secret["data"][key].as_str().with_context(|| format!("the Secret {secret_name} has no key {key}"))?;
    Ok(String::from_utf8(data_encoding::BASE64.decode(encoded.as_bytes())?)?)
}

pub(super) fn connect(args: &TenantArgs, tenant: &Tenant, scope: Scope) -> Result<(Client, Tunnel)> {
    let deployment = format!("deployment/{}-correlation", tenant.name);
    let tokens = args.token()?.map_or_else(|| token(args, tenant, &deployment, scope), Ok)?;
    let mut command = kubectl(
        args,
        Some(&tenant.namespace),
        &["port-forward", "--address=127.0.0.1", "--pod-running-timeout=5s", &deployment, ":api"],
    );
    let mut tunnel = Tunnel(command.stdout(Stdio::piped()).spawn().context(NO_KUBECTL)?);
    let (mut output, mut line) = (BufReader::new(tunnel.0.stdout.take().context(NO_KUBECTL)?), String::new());
    output.read_line(&mut line)?;
    let Some(address) = line.split(' ').find(|word| word.starts_with("127.0.0.1:")) else {
        bail!("kubectl port-forward failed")
    };
    // It writes a line for each connection, and would stop if nobody read them.
    thread::spawn(move || io::copy(&mut output, &mut io::sink()));
    Ok((Client::new(tenant.to_string(), &format!("http://{address}"), &tokens)?, tunnel))
}
