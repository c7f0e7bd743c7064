//! The default outputs that the chart's `policy.mandatoryOutputs` puts beyond a tenant's reach.
//!
//! Their Secrets lie in the operator's namespace. Each tenant gets a copy, which its spec cannot name.

use std::collections::BTreeSet;

use anyhow::{Context as _, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use spoor_settings::{CorrelationSettings, Output, SecretRef};

use crate::{
    api::{Egress, EgressSource, MergedList, StoredTenant, TenantSpec},
    json::secrets_of,
};

#[derive(Clone, Debug, Default)]
pub struct MandatoryOutputs {
    outputs: Vec<Output>,
    /// The default ways out of the correlation pod. Which of them an output needs depends on what its name resolves to.
    egress: Vec<Egress>,
}

impl MandatoryOutputs {
    pub fn new(names: &[String], defaults: &TenantSpec) -> anyhow::Result<Self> {
        if names.is_empty() {
            return Ok(Self::default());
        }
        let mut outputs = Vec::new();
        for name in BTreeSet::from_iter(names) {
            let output = defaults.correlation.outputs.iter().find(|output| output.name == *name);
            let problem = || format!("policy.mandatoryOutputs: tenantDefaults.correlation.outputs has no {name}");
            outputs.push(output.with_context(problem)?.clone());
        }
        let mistakes = CorrelationSettings { outputs: outputs.clone(), ..Default::default() }.mistakes();
        ensure!(mistakes.is_empty(), "the chart's tenantDefaults are not valid: {}", mistakes.join("; "));
        let egress = defaults.egress.iter().filter(|entry| entry.from == EgressSource::Correlation).cloned().collect();
        Ok(Self { outputs, egress })
    }

    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty()
    }

    /// The values, in the operator's namespace, that the outputs need.
    pub fn secrets(&self) -> BTreeSet<SecretRef> {
        secrets_of(&json!(self.outputs))
    }

    /// Leaves in the spec only the outputs that are the tenant's to choose. Returns what it asked for in vain.
    ///
    /// That is no mistake in the spec, because an invalid spec would keep the pods as they are, without these outputs.
    pub fn make_room(&self, spec: &mut TenantSpec) -> Vec<String> {
        let mut overruled = Vec::new();
        for mandatory in &self.outputs {
            let name = &mandatory.name;
            let outputs = &mut spec.correlation.outputs;
            let Some(index) = outputs.iter().position(|output| output.name == *name) else {
                overruled.push(format!("The output {name} is mandatory, so omitDefaults does not apply to it."));
                continue;
            };
            if outputs[index].url != mandatory.url {
                let new_name = unused_name(name, outputs);
                overruled.push(format!(
                    "The output {name} is mandatory, so the tenant's own runs beside it as {new_name}. Rename it."
                ));
                outputs[index].name = new_name;
            } else if outputs.remove(index) != *mandatory {
                overruled.push(format!("The output {name} is mandatory, so the tenant's changes to it are ignored."));
            }
        }
        let omits_egress = spec.omit_defaults.iter().any(|omission| omission.list == MergedList::Egress);
        if omits_egress && self.egress.iter().any(|entry| !spec.egress.contains(entry)) {
            overruled.push("The default egress from correlation is kept, for the mandatory outputs.".to_owned());
        }
        overruled
    }

    /// Adds the outputs, which then refer to the tenant's copies of their Secrets, and their egress.
    pub fn add_to(&self, spec: &mut TenantSpec, tenant: &StoredTenant) -> serde_json::Result<()> {
        let mut outputs = json!(self.outputs);
        refer_to_copies(&mut outputs, tenant);
        spec.correlation.outputs.splice(..0, Vec::<Output>::deserialize(outputs)?);
        for entry in &self.egress {
            if !spec.egress.contains(entry) {
                spec.egress.push(entry.clone());
            }
        }
        Ok(())
    }
}

/// The Secret, in the tenant's namespace, that holds its copies.
pub fn copies_secret_name(tenant: &StoredTenant) -> String {
    format!("{}-mandatory-outputs", tenant.name())
}

/// No Secret's name has an underscore, so two values never share a key.
pub fn copy_of(original: &SecretRef, tenant: &StoredTenant) -> SecretRef {
    SecretRef { secret_name: copies_secret_name(tenant), key: format!("{}_{}", original.secret_name, original.key) }
}

fn refer_to_copies(settings: &mut Value, tenant: &StoredTenant) {
    if settings.is_object()
        && let Ok(original) = SecretRef::deserialize(&*settings)
    {
        *settings = json!(copy_of(&original, tenant));
        return;
    }
    match settings {
        Value::Array(items) => items.iter_mut().for_each(|item| refer_to_copies(item, tenant)),
        Value::Object(fields) => fields.values_mut().for_each(|field| refer_to_copies(field, tenant)),
        _ => {}
    }
}

fn unused_name(wanted: &str, outputs: &[Output]) -> String {
    let mut name = format!("own-{wanted}");
    while outputs.iter().any(|output| output.name == name) {
        name.insert_str(0, "own-");
    }
    name
}
