//! Drops the unjudged review items that repeat the evidence of a campaign, which format 1 kept.

use rusqlite::Transaction;
use rusqlite_migration::HookResult;
use spoor_records::Time;

use crate::policy::OPEN_SECONDS;

/// As with those that are dropped later, each item's id then leads to the campaign.
pub(super) fn drop_review_items(transaction: &Transaction) -> HookResult {
    transaction.execute(
        "WITH item_edges AS MATERIALIZED (
             SELECT items.id AS item, (
                 SELECT campaigns.id FROM evidence AS shown
                 CROSS JOIN findings ON findings.id = shown.finding CROSS JOIN campaigns ON campaigns.id = findings.campaign
                 WHERE shown.edge = evidence.edge AND NOT campaigns.review AND campaigns.state IN ('open', 'confirmed')
                 AND campaigns.updated > items.updated - ?) AS holder
             FROM campaigns AS items JOIN evidence ON evidence.finding = items.id
             WHERE items.review AND items.state IN ('review', 'suppressed'))
         INSERT OR IGNORE INTO aliases SELECT item, min(holder) FROM item_edges GROUP BY item HAVING count(holder) = count(*)",
        [OPEN_SECONDS * Time::MICROS_PER_SECOND],
    )?;
    let repeats = "SELECT id FROM aliases JOIN campaigns USING (id) WHERE review";
    transaction.execute_batch(&format!(
        "UPDATE audit SET subject = (SELECT campaign FROM aliases WHERE id = subject) WHERE subject IN ({repeats});
         DELETE FROM findings WHERE campaign IN ({repeats});
         DELETE FROM campaigns WHERE id IN ({repeats});"
    ))?;
    Ok(())
}
