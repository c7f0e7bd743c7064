//! What correlation may ask and tell the detector, beyond verdicts.

use spoor_findings::question::{Answer, Question};
use spoor_records::Lease;

use super::Detector;

impl Detector {
    pub fn answer(&self, question: &Question) -> Answer {
        let graph = &self.state.graph;
        match question {
            Question::Status => Answer::Status(self.status()),
            Question::Host(host) => Answer::Host(graph.host_view(host)),
            Question::Peers { since, after } => Answer::Peers(graph.peers(*since, *after)),
            Question::Contacts(peers) => Answer::Contacts(graph.contacts_with(peers)),
            Question::Verdicts => Answer::Verdicts(None),
            Question::Verdict(_) => Answer::Verdict(None),
        }
    }

    pub(super) fn apply_lease(&mut self, lease: &Lease) {
        if self.settings.internal.iter().any(|range| range.contains(&lease.host.address)) {
            self.state.graph.lease(lease);
        }
    }
}
