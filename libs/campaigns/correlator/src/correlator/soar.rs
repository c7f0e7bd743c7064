//! A containment request on its way to the SOAR: the last check before it leaves, and what came of it.

use spoor_api::{ContainmentRequest, RequestState};

use super::{
    Correlator,
    outbox::OutboxRow,
    requests::{POLICY_ACTOR, SELECT, UNSENT},
};
use crate::StoreError;

const DELIVERY_ACTOR: &str = "delivery";

impl Correlator {
    /// To be asked before every attempt. If the answer is no, the row has left the outbox.
    pub fn may_send_request(&mut self, row: &OutboxRow) -> Result<bool, StoreError> {
        let mut request = self.approved_request(row)?;
        if request.as_ref().is_some_and(|request| self.obstacle_to(request).is_none()) {
            return Ok(true);
        }
        self.transact(|| {
            self.database.execute("DELETE FROM outbox WHERE number = ?", [row.number])?;
            if let Some(request) = &mut request
                && let Some(obstacle) = self.obstacle_to(request)
            {
                self.change_request(request, obstacle, POLICY_ACTOR)?;
            }
            Ok(false)
        })
    }

    /// A request that the SOAR `refused` fails, and waits for an analyst. Any other stays in the outbox.
    pub fn note_request_failure(&mut self, row: &OutboxRow, reason: &str, refused: bool) -> Result<(), StoreError> {
        let Some(mut request) = self.approved_request(row)? else { return Ok(()) };
        let problem = Some(format!("{reason:.500}"));
        if refused {
            request.problem = problem;
            self.transact(|| self.change_request(&mut request, RequestState::Failed, DELIVERY_ACTOR))?;
        } else if request.problem != problem {
            request.problem = problem;
            self.store_request(&request)?;
        }
        Ok(())
    }

    /// Lasts until every request that has failed is sent, recalled or cancelled.
    pub fn soar_problem(&self) -> Result<Option<String>, StoreError> {
        let failing =
            format!("FROM requests INDEXED BY failing_requests WHERE {UNSENT} AND body ->> 'problem' IS NOT NULL");
        let count = self.database.number(&format!("SELECT count(*) {failing}"), [])?;
        let latest = self.database.number(&format!("SELECT coalesce(max(number), 0) {failing}"), [])?;
        let Some(ContainmentRequest { problem: Some(problem), .. }) = self.request(latest)? else { return Ok(None) };
        let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        Ok(Some(format!("the SOAR has not taken request {latest}{others}: {problem}")))
    }

    /// For a request whose message an analyst has discarded from the outbox.
    pub(super) fn recall_discarded(&self, message_id: &str, actor: &str) -> Result<(), StoreError> {
        for mut request in self.database.select::<ContainmentRequest>(&format!("{SELECT} WHERE {UNSENT}"), [])? {
            if request.message_id() == message_id {
                self.change_request(&mut request, RequestState::Rejected, actor)?;
            }
        }
        Ok(())
    }

    /// Whatever was decided while it was under way, the SOAR has it.
    pub(super) fn mark_request_sent(&self, sent: &ContainmentRequest) -> Result<(), StoreError> {
        let Some(mut request) = self.request(sent.number)? else { return Ok(()) };
        request.decided_by.clone_from(&sent.decided_by);
        self.change_request(&mut request, RequestState::Sent, DELIVERY_ACTOR)
    }

    /// `None` if it has been recalled or deleted since the row was read.
    fn approved_request(&self, row: &OutboxRow) -> Result<Option<ContainmentRequest>, StoreError> {
        let queued: ContainmentRequest = serde_json::from_str(&row.body)?;
        let request = self.request(queued.number)?;
        Ok(request.filter(|request| request.state == RequestState::Approved && request.message_id() == row.id))
    }
}
