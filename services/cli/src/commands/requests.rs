use std::io::{self, Write};

use anyhow::Result;
use spoor_api::{Client, ContainmentRequest, Decision, Page, Scope};
use spoor_text::name_of;

use crate::{detection::Output, table, tenants::TenantArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The most requests to list, newest first.
    #[arg(long, default_value_t = 100)]
    limit: usize,
    #[arg(long, short, global = true, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    tenants: TenantArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Send a pending request to the SOAR.
    Approve { number: i64 },
    /// Drop a pending request.
    Reject { number: i64 },
    /// Send a failed request again, or make a dry-run, protected or rejected one pending.
    Retry { number: i64 },
    /// Drop an approved or failed request that the SOAR has not taken.
    Recall { number: i64 },
}

pub fn run(args: Args) -> Result<()> {
    let fleet = args.tenants.fleet()?;
    let decide = |number, decision| fleet.one(Scope::Triage, |client| Ok(vec![client.decide(number, decision)?]));
    let requests = match args.action {
        Some(Action::Approve { number }) => decide(number, Decision::Approve)?,
        Some(Action::Reject { number }) => decide(number, Decision::Reject)?,
        Some(Action::Retry { number }) => decide(number, Decision::Retry)?,
        Some(Action::Recall { number }) => decide(number, Decision::Recall)?,
        None => fleet.one(Scope::Read, |client| newest(client, args.limit))?,
    };
    match args.output {
        Output::Json => {
            for request in &requests {
                writeln!(io::stdout(), "{}", serde_json::to_string(request)?)?;
            }
        }
        Output::Text => {
            let headings = ["NUMBER", "ACTION", "TARGET", "SITE", "STATE", "CAMPAIGN", "PROBLEM"];
            table::print(headings, requests.iter().map(row))?;
        }
    }
    Ok(())
}

fn newest(client: &Client, limit: usize) -> Result<Vec<ContainmentRequest>> {
    let page = Page::joined(limit, |query| client.requests(&query))?;
    if page.next.is_some() {
        eprintln!("spoor: the tenant has more requests; raise --limit");
    }
    Ok(page.items)
}

fn row(request: &ContainmentRequest) -> [String; 7] {
    [
        request.number.to_string(),
        name_of(request.action),
        request.target.clone(),
        request.site.to_string(),
        name_of(request.state),
        request.campaign.clone(),
        request.problem.clone().unwrap_or_default(),
    ]
}
