//! The ladder that takes a database from any earlier format to the current one, in one transaction.
//!
//! A released step never changes. To change the schema, add a step at the end and raise [`FORMAT`].

mod provenance;
mod repeats;

use rusqlite::{Connection, Transaction, params};
use rusqlite_migration::{HookResult, M, Migrations};
use spoor_findings::{Finding, Verdict};

use self::provenance::{json, parse};
use crate::campaign::{Campaign, verdict};

/// The number of steps, which SQLite keeps as `user_version`. Spoor 0.1.0 wrote format 1.
pub(crate) const FORMAT: u32 = 2;

const STEP_2: &str = concat!(include_str!("2-verdicts.sql"), include_str!("2-evidence.sql"));

pub(crate) fn to_latest(database: &mut Connection) -> Result<(), rusqlite_migration::Error> {
    let steps: [M; FORMAT as usize] = [M::up(include_str!("1-campaigns.sql")), M::up_with_hook(STEP_2, fill_step_2)];
    Migrations::from_slice(&steps).to_latest(database)
}

fn fill_step_2(transaction: &Transaction) -> HookResult {
    add_provisional_verdicts(transaction)?;
    repeats::drop_review_items(transaction)?;
    provenance::recover(transaction)
}

/// Format 1 kept only each campaign's judgement, so a verdict is rebuilt from the campaign as it stands now.
fn add_provisional_verdicts(transaction: &Transaction) -> HookResult {
    let mut latest_judged = transaction.prepare(
        "SELECT body FROM campaigns WHERE state IN ('confirmed', 'dismissed')
         ORDER BY (SELECT max(number) FROM audit
                   WHERE subject = campaigns.id AND audit.body ->> 'act' LIKE 'judged %') DESC
         LIMIT ?",
    )?;
    let mut first_findings =
        transaction.prepare("SELECT body FROM findings WHERE campaign = ? ORDER BY time, rowid LIMIT ?")?;
    let mut insert = transaction
        .prepare("INSERT INTO verdicts (id, campaign, fingerprint, provisional, body) VALUES (?1, ?1, ?2, 1, ?3)")?;

    let mut verdicts = Vec::new();
    for body in latest_judged.query_map([Verdict::MAX_HELD as i64], |row| row.get::<_, String>(0))? {
        let campaign: Campaign = parse(&body?)?;
        let mut findings: Vec<Finding> = Vec::new();
        let parameters = params![campaign.id, verdict::MAX_JUDGED_FINDINGS];
        for body in first_findings.query_map(parameters, |row| row.get::<_, String>(0))? {
            findings.push(parse(&body?)?);
        }
        verdicts.push(verdict::of(&campaign, &findings));
    }
    for verdict in verdicts.iter().rev() {
        let body = json(verdict)?;
        insert.execute([&verdict.id, &verdict.fingerprint(), &body])?;
    }
    Ok(())
}
