//! Reaches tenants' APIs: one by its URL, or any that the kubeconfig may read.

mod kubectl;

use std::{fs, path::PathBuf, sync::Mutex, thread, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use spoor_correlation::{Scope, Tokens};
use spoor_http::{Egress, EgressPolicy, Endpoint, Http, Tls};
use spoor_text::printable;

/// Each holds a `kubectl port-forward` open.
const AT_ONCE: usize = 8;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Which tenants")]
pub struct TenantArgs {
    /// Only this TenantDetector.
    #[arg(long, short, global = true, value_name = "NAME")]
    tenant: Option<String>,
    /// Only this namespace. [default: all, or the context's if you may not list all]
    #[arg(long, short, global = true)]
    namespace: Option<String>,
    /// The kubeconfig's context.
    #[arg(long, global = true)]
    context: Option<String>,
    /// Another kubeconfig than kubectl's own.
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// Call this API, such as that of `spoor run`, and leave Kubernetes out of it.
    #[arg(long, global = true, env = "SPOOR_URL")]
    url: Option<String>,
    /// A file with the token. On Kubernetes the default is the tenant's Secret.
    #[arg(long, global = true, env = "SPOOR_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub struct Client {
    pub name: String,
    url: String,
    authorization: String,
    http: Http,
}

/// What the tenants that answered said, and how many did not.
pub struct Answers<T> {
    pub all: Vec<T>,
    failed: usize,
}

impl<T> Answers<T> {
    /// A list that lacks a tenant must not pass for the whole.
    pub fn complete(&self) -> Result<()> {
        ensure!(self.failed == 0, "{} of the tenants did not answer", self.failed);
        Ok(())
    }
}

impl TenantArgs {
    /// Calls every chosen tenant, and warns of each that fails.
    pub fn each<T: Send>(&self, scope: Scope, call: impl Fn(&Client) -> Result<T> + Sync) -> Result<Answers<T>> {
        if self.url.is_some() {
            return Ok(Answers { all: vec![self.one(scope, call)?], failed: 0 });
        }
        let tenants = kubectl::tenants(self)?;
        let (waiting, done) = (Mutex::new(tenants.iter().enumerate()), Mutex::new(Vec::new()));
        let next = || waiting.lock().ok()?.next();
        let work = || {
            while let Some((place, tenant)) = next() {
                match kubectl::connect(self, tenant, scope).and_then(|(client, _tunnel)| call(&client)) {
                    Ok(answer) => done.lock().into_iter().next().map_or((), |mut done| done.push((place, answer))),
                    Err(error) => eprintln!("spoor: warning: {tenant}: {error:#}"),
                }
            }
        };
        thread::scope(|threads| (0..AT_ONCE).for_each(|_| _ = threads.spawn(work)));
        let mut done = done.into_inner().unwrap_or_default();
        done.sort_by_key(|(place, _)| *place);
        Ok(Answers { failed: tenants.len() - done.len(), all: done.into_iter().map(|(_, answer)| answer).collect() })
    }

    /// Calls the one chosen tenant.
    pub fn one<T>(&self, scope: Scope, call: impl FnOnce(&Client) -> Result<T>) -> Result<T> {
        if let Some(url) = &self.url {
            return call(&Client::new(String::new(), url, &self.token()?.context("--url needs --token-file")?)?);
        }
        match &kubectl::tenants(self)?[..] {
            [tenant] => kubectl::connect(self, tenant, scope).and_then(|(client, _tunnel)| call(&client)),
            several => bail!("there are {} tenants; choose one with --tenant and --namespace", several.len()),
        }
    }

    fn token(&self) -> Result<Option<String>> {
        let read = |path: &PathBuf| fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
        self.token_file.as_ref().map(read).transpose()
    }
}

impl Client {
    fn new(name: String, url: &str, tokens: &str) -> Result<Self> {
        let (_, token) = Tokens::lines(tokens).next().context("the token is empty")?;
        // The person at the keyboard chose this host, so it may well be this machine.
        let allow = vec![Endpoint::parse(url, &["https", "http"])?.host];
        let egress = Egress { policy: EgressPolicy { allow, ..EgressPolicy::default() }, ..Egress::default() };
        let http = Http::new(&egress, Tls::load(&egress, None, None)?, Duration::from_secs(60))?;
        Ok(Self { name, url: url.trim_end_matches('/').to_owned(), authorization: format!("Bearer {token}"), http })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn call<T: DeserializeOwned>(&self, method: &str, path: &str, body: Option<Value>) -> Result<T> {
        let (url, body) =
            (format!("{}/api/v1/{path}", self.url), body.map(|body| body.to_string()).unwrap_or_default());
        let reply = self.http.send(method, &url, &[("authorization", &self.authorization)], &body)?;
        if !reply.is_success() {
            let error: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            bail!(
                "the API answered {}: {}",
                reply.status,
                printable(error["error"].as_str().unwrap_or("is it Spoor's?"))
            );
        }
        serde_json::from_slice(&reply.body).context("cannot read the API's answer")
    }
}
