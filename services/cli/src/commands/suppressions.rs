use std::{
    io::{self, Write},
    time::SystemTime,
};

use anyhow::{Result, ensure};
use spoor_api::{Client, CoveredCampaigns, Rule, Scope, Suppression};
use spoor_records::Time;
use spoor_text::printable;

use crate::{table, tenants::TenantArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    tenants: TenantArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the rules that would cover just what a campaign did, and what they would hide.
    Preview { id: String },
    /// Add those rules.
    Add {
        id: String,
        /// Why this activity is expected.
        #[arg(long)]
        reason: String,
        #[arg(long, default_value_t = Rule::USUAL_DAYS, value_parser = clap::value_parser!(u16).range(1..=365))]
        days: u16,
    },
    /// End a rule now.
    End { number: i64 },
}

pub fn run(args: Args) -> Result<()> {
    let fleet = args.tenants.fleet()?;
    match args.action {
        None => {
            let rules = fleet.one(Scope::Read, Client::suppressions)?.items;
            Ok(table::print(["NUMBER", "UNTIL", "BY", "COVERS", "REASON"], rules.iter().map(row))?)
        }
        Some(Action::Preview { id }) => fleet.one(Scope::Triage, |client| preview(client, &id).map(drop)),
        Some(Action::Add { id, reason, days }) => fleet.one(Scope::Triage, |client| {
            let expires = Time::from(SystemTime::now()).plus_seconds(i64::from(days) * 86_400);
            for rule in preview(client, &id)? {
                let added = client.suppress(&Rule { reason: reason.clone(), expires, ..rule })?;
                writeln!(io::stdout(), "added rule {}", added.number)?;
            }
            Ok(())
        }),
        Some(Action::End { number }) => fleet.one(Scope::Triage, |client| client.end_suppression(number)),
    }
}

/// Prints it, and returns the rules.
fn preview(client: &Client, id: &str) -> Result<Vec<Rule>> {
    let suggested = client.suggest_rules(id)?;
    ensure!(!suggested.items.is_empty(), "the rules in force already cover all that {id} did");
    ensure!(suggested.complete, "{id} did too many different things; write a wider rule in the console");
    let preview = client.preview_rules(&suggested.items)?;
    let mut out = io::stdout().lock();
    writeln!(out, "Covered from now on:")?;
    for covered in &preview.covers {
        writeln!(out, "  {}", printable(covered))?;
    }
    print_campaigns(&mut out, "Leaving the queue", &preview.hidden)?;
    print_campaigns(&mut out, "Staying, having done more", &preview.partly_covered)?;
    Ok(suggested.items)
}

fn print_campaigns(out: &mut impl Write, title: &str, campaigns: &CoveredCampaigns) -> io::Result<()> {
    writeln!(out, "{title}: {}", campaigns.count)?;
    for item in &campaigns.items {
        writeln!(out, "  {}  {}", item.id, printable(&item.summary))?;
    }
    Ok(())
}

fn row(suppression: &Suppression) -> [String; 5] {
    [
        suppression.number.to_string(),
        suppression.rule.expires.whole_seconds().to_string(),
        suppression.author.clone(),
        suppression.covers(),
        suppression.rule.reason.clone(),
    ]
}
