use spoor_correlator::Notice;
use spoor_findings::question::{Answer, Question};
use spoor_process::report::IngestReport;

/// The graph and ingest, in this process or behind NATS. Calls may block.
pub trait Upstream: Send + Sync {
    fn ask(&self, question: Question) -> anyhow::Result<Answer>;
    /// Returns once the notice is safely with the graph. A repeat has the same `id`.
    fn tell(&self, id: &str, notice: &Notice) -> anyhow::Result<()>;
    /// One for each replica.
    fn collectors(&self) -> anyhow::Result<Vec<IngestReport>>;
}
