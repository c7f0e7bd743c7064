use std::{
    cmp::Reverse,
    io::{self, Write},
};

use anyhow::Result;
use serde_json::{Value, json};
use spoor_correlation::Scope;
use spoor_correlator::{Page, QueueItem, State, as_text};
use spoor_findings::Judgement;
use spoor_text::{by_name, name_of};

use crate::{
    detection::Output,
    table,
    tenants::{Client, TenantArgs},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// open, review, confirmed, dismissed or suppressed.
    #[arg(long, default_value = "open", value_parser = by_name::<State>)]
    state: State,
    /// The most campaigns to list from each tenant.
    #[arg(long, default_value_t = 100)]
    limit: usize,
    #[arg(long, short, global = true, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    tenants: TenantArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Tell one campaign whole.
    Show {
        #[arg(value_parser = name)]
        id: String,
    },
    /// It was an intrusion: find more like it.
    TruePositive(Verdict),
    /// It was harmless: stop alerting on its like.
    FalsePositive(Verdict),
    /// Take back the verdict.
    Undo {
        #[arg(value_parser = name)]
        id: String,
    },
    /// Send a test alert to one output, or to all.
    Test {
        #[arg(value_name = "OUTPUT", value_parser = name)]
        to: Option<String>,
    },
    /// Keep a way to the tenant's console open, until interrupted.
    Console,
}

#[derive(clap::Args)]
struct Verdict {
    #[arg(value_parser = name)]
    id: String,
    /// For the audit trail.
    #[arg(long)]
    note: Option<String>,
}

/// These go into a URL as they are.
fn name(text: &str) -> Result<String, &'static str> {
    let plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    plain.then(|| text.to_owned()).ok_or("expected letters, digits and hyphens")
}

pub fn run(mut args: Args) -> Result<()> {
    let judged = |judgement: Judgement, Verdict { id, note }| {
        ("PUT", format!("campaigns/{id}/verdict"), Some(json!({ "judgement": judgement, "note": note })))
    };
    let (method, path, body) = match args.action.take() {
        None => return list(&args),
        Some(Action::Console) => return args.tenants.one(Scope::Read, keep_open),
        Some(Action::Show { id }) => ("GET", format!("campaigns/{id}"), None),
        Some(Action::TruePositive(verdict)) => judged(Judgement::TruePositive, verdict),
        Some(Action::FalsePositive(verdict)) => judged(Judgement::FalsePositive, verdict),
        Some(Action::Undo { id }) => ("DELETE", format!("campaigns/{id}/verdict"), None),
        Some(Action::Test { to }) => {
            ("POST", format!("test-alert{}", to.map_or(String::new(), |to| format!("?output={to}"))), None)
        }
    };
    let scope = if method == "GET" { Scope::Read } else { Scope::Triage };
    let answer: Value = args.tenants.one(scope, |client| client.call(method, &path, body))?;
    let text = |key: &str| answer[key].as_str().unwrap_or_default();
    let line = match method {
        _ if args.output == Output::Json => answer.to_string(),
        "GET" => as_text(&serde_json::from_value(answer)?),
        "POST" => format!("queued {}; `spoor status` shows whether it is still waiting", text("message_id")),
        _ => format!("{} is now {}", text("id"), text("state")),
    };
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn keep_open(client: &Client) -> Result<()> {
    eprintln!("spoor: the console is at {}/ until you press Ctrl-C", client.url());
    loop {
        client.call::<Value>("GET", "campaigns?limit=1", None)?;
        std::thread::sleep(std::time::Duration::from_secs(30));
    }
}

fn list(args: &Args) -> Result<()> {
    let answers = args.tenants.each(Scope::Read, |client| {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor.as_ref().filter(|_| items.len() < args.limit) {
            let path =
                format!("campaigns?state={}&limit={}{from}", name_of(args.state), (args.limit - items.len()).min(500));
            let page: Page<QueueItem> = client.call("GET", &path, None)?;
            items.extend(page.items);
            cursor = page.next.map(|next| format!("&cursor={next}"));
        }
        if cursor.is_some() {
            eprintln!("spoor: {} has more campaigns; raise --limit", client.name);
        }
        // Two namespaces may each have a tenant of one name.
        items.iter_mut().filter(|_| !client.name.is_empty()).for_each(|item| item.tenant.clone_from(&client.name));
        Ok(items)
    })?;
    let mut items: Vec<&QueueItem> = answers.all.iter().flatten().collect();
    items.sort_by_key(|item| Reverse((item.priority, item.updated)));
    if args.output == Output::Json {
        items.iter().try_for_each(|item| writeln!(io::stdout(), "{}", json!(item)))?;
    } else {
        let row = |item: &&QueueItem| {
            let QueueItem { tenant, id, priority, severity, assets, updated, stages, .. } = item;
            let stages = stages.iter().map(|stage| stage.name()).collect::<Vec<_>>().join(",");
            let first = assets.first().map(|asset| asset.host.to_string()).unwrap_or_default();
            let hosts = if assets.len() > 1 { format!("{first} +{}", assets.len() - 1) } else { first };
            [
                tenant.clone(),
                id.clone(),
                priority.to_string(),
                name_of(severity),
                hosts,
                updated.whole_seconds().to_string(),
                stages,
            ]
        };
        table::print(["TENANT", "ID", "PRIORITY", "SEVERITY", "HOSTS", "UPDATED", "STAGES"], items.iter().map(row))?;
    }
    answers.complete()
}
