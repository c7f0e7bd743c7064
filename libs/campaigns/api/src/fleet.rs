//! Reaches tenants' APIs: one by its URL, or any that the kubeconfig may read.

use std::{
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
};

use anyhow::{Result, bail, ensure};

use crate::{Client, Scope, TenantSelector, kubectl::Tenant};

/// Each holds a `kubectl port-forward` open.
const TENANTS_AT_ONCE: usize = 8;

/// In both kinds, `tokens` is the text of a file of tokens.
pub enum Fleet {
    Url {
        url: String,
        tokens: String,
    },
    /// Without `tokens`, each tenant's are read from its Secret.
    Kubernetes {
        selector: TenantSelector,
        tokens: Option<String>,
    },
}

/// What the tenants said, in the order in which Kubernetes lists them.
pub struct Answers<T> {
    /// Each with its tenant's `namespace/name`, which a tenant that was reached by its URL lacks.
    pub answered: Vec<(Option<String>, T)>,
    pub failed: Vec<(String, anyhow::Error)>,
}

impl<T> Answers<T> {
    /// A list that lacks a tenant must not pass for the whole.
    pub fn ensure_complete(&self) -> Result<()> {
        ensure!(self.failed.is_empty(), "{} of the tenants did not answer", self.failed.len());
        Ok(())
    }
}

impl Fleet {
    /// Calls the one selected tenant.
    pub fn one<T>(&self, scope: Scope, call: impl FnOnce(&Client) -> Result<T>) -> Result<T> {
        match self {
            Self::Url { url, tokens } => call(&Client::new(url, tokens)?),
            Self::Kubernetes { selector, tokens } => match &selector.tenants()?[..] {
                [tenant] => call_tenant(selector, tenant, tokens.as_deref(), scope, call),
                several => bail!("there are {} tenants; choose one with --tenant and --namespace", several.len()),
            },
        }
    }

    /// Calls every selected tenant, a few at a time.
    pub fn each<T: Send>(&self, scope: Scope, call: impl Fn(&Client) -> Result<T> + Sync) -> Result<Answers<T>> {
        let Self::Kubernetes { selector, tokens } = self else {
            return Ok(Answers { answered: vec![(None, self.one(scope, call)?)], failed: Vec::new() });
        };
        let tenants = selector.tenants()?;
        let next_index = AtomicUsize::new(0);
        let (sender, receiver) = mpsc::channel();
        let work = || {
            loop {
                let index = next_index.fetch_add(1, Ordering::Relaxed);
                let Some(tenant) = tenants.get(index) else { break };
                _ = sender.send((index, call_tenant(selector, tenant, tokens.as_deref(), scope, &call)));
            }
        };
        thread::scope(|threads| {
            for _ in 0..TENANTS_AT_ONCE {
                threads.spawn(work);
            }
        });

        let mut outcomes: Vec<(usize, Result<T>)> = receiver.try_iter().collect();
        outcomes.sort_by_key(|(index, _)| *index);
        let mut answers = Answers { answered: Vec::new(), failed: Vec::new() };
        for (index, outcome) in outcomes {
            let name = tenants[index].to_string();
            match outcome {
                Ok(answer) => answers.answered.push((Some(name), answer)),
                Err(error) => answers.failed.push((name, error)),
            }
        }
        Ok(answers)
    }
}

fn call_tenant<T>(
    selector: &TenantSelector,
    tenant: &Tenant,
    tokens: Option<&str>,
    scope: Scope,
    call: impl FnOnce(&Client) -> Result<T>,
) -> Result<T> {
    let tokens = match tokens {
        Some(tokens) => tokens.to_owned(),
        None => selector.tokens(tenant, scope)?,
    };
    let forward = selector.forward_port(tenant)?;
    call(&Client::new(&forward.url, &tokens)?)
}
