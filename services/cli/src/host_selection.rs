//! The arguments that take hosts out of a campaign, for `spoor alerts` and `spoor triage`.

use spoor_api::{HostName, HostSelection};

#[derive(clap::Args)]
pub struct SelectionArgs {
    /// The campaign.
    pub id: String,
    /// An address, or ADDRESS@SITE if the campaign has it at several sites.
    #[arg(value_name = "HOST", required = true, value_delimiter = ',')]
    hosts: Vec<HostName>,
    /// For the audit trail.
    #[arg(long)]
    note: Option<String>,
}

impl SelectionArgs {
    pub fn selection(&self) -> HostSelection {
        HostSelection { hosts: self.hosts.clone(), note: self.note.clone() }
    }
}
