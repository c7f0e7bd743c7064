use std::io::{self, Write};

use serde_json::Value;
use spoor_correlation::Scope;

use crate::{detection::Output, table, tenants::TenantArgs};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, short, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    tenants: TenantArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let answers = args.tenants.each(Scope::Read, |client| {
        let mut status: Value = client.call("GET", "status", None)?;
        if !client.name.is_empty() {
            status["tenant"] = client.name.clone().into();
        }
        Ok(status)
    })?;
    match args.output {
        Output::Json => answers.all.iter().try_for_each(|status| writeln!(io::stdout(), "{status}"))?,
        Output::Text => {
            let headings = ["TENANT", "PHASE", "HOSTS", "FLOWS", "OPEN", "UNDELIVERED", "INDICATORS", "PROBLEMS"];
            table::print(headings, answers.all.iter().map(row))?;
        }
    }
    answers.complete()
}

fn row(status: &Value) -> [String; 8] {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string().replace("null", "-"), str::to_owned);
    let named = |list: &str| status[list].as_object().into_iter().flatten();
    let total = |list| named(list).filter_map(|(_, health)| health["count"].as_u64()).sum::<u64>().to_string();
    let listed = |list: &str| status[list].as_array().into_iter().flatten();
    let silences =
        listed("collectors").filter_map(|collector| collector["silence"]["reason"].as_str().map(str::to_owned));
    let failing = named("outputs").chain(named("feeds"));
    let failing = failing.filter_map(|(name, health)| Some(format!("{name}: {}", health["problem"].as_str()?)));
    let problems: Vec<String> = listed("problems").map(text).chain(silences).chain(failing).collect();
    let detector = &status["detector"];
    let phase = match detector["learning_progress"].as_f64() {
        Some(progress) if progress < 1.0 => format!("Learning {:.0}%", progress * 100.0),
        _ => text(&detector["phase"]),
    };
    let [tenant, hosts, flows, open] =
        [&status["tenant"], &detector["hosts"], &detector["flows"], &status["campaigns"]["open"]].map(text);
    [tenant, phase, hosts, flows, open, total("outputs"), total("feeds"), problems.join("; ")]
}
