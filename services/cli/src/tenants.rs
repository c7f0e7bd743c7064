//! The options that choose which tenants a command calls.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use spoor_api::{Answers, Client, Fleet, Scope, TenantSelector};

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

impl TenantArgs {
    /// Reads from every chosen tenant, and warns of each that fails.
    pub fn read_each<T: Send>(&self, call: impl Fn(&Client) -> Result<T> + Sync) -> Result<Answers<T>> {
        let answers = self.fleet()?.each(Scope::Read, call)?;
        for (tenant, error) in &answers.failed {
            eprintln!("spoor: warning: {tenant}: {error:#}");
        }
        Ok(answers)
    }

    pub fn fleet(&self) -> Result<Fleet> {
        let Self { tenant, namespace, context, kubeconfig, url, token_file } = self.clone();
        let read = |path: PathBuf| fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()));
        let tokens = token_file.map(read).transpose()?;
        Ok(match url {
            Some(url) => Fleet::Url { url, tokens: tokens.context("--url needs --token-file")? },
            None => Fleet::Kubernetes { selector: TenantSelector { tenant, namespace, context, kubeconfig }, tokens },
        })
    }
}
