//! The streams and subjects of a tenant's account, and who may use which.

use std::time::Duration;

use async_nats::jetstream::{self, stream};

/// Flow batches, ticks and verdicts, in the one order in which the graph service applies them.
pub const FLOWS: &str = "FLOWS";
pub const FINDINGS: &str = "FINDINGS";
pub const TEMPLATES_BUCKET: &str = "templates";

pub const BATCH_SUBJECT: &str = "flows.batch";
pub const BACKFILL_SUBJECT: &str = "flows.backfill";
pub const NAMES_SUBJECT: &str = "flows.names";
pub const TICK_SUBJECT: &str = "flows.tick";
pub const VERDICT_SUBJECT: &str = "flows.verdict";
pub const LEASE_SUBJECT: &str = "flows.lease";
pub const FINDING_SUBJECT: &str = "findings";

/// For how long a stream remembers the ids of its messages.
pub const DUPLICATE_WINDOW: Duration = Duration::from_secs(10 * 60);

const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
const TEMPLATES_BYTES: i64 = 8 << 20;

/// How much a tenant may store. A full stream evicts its oldest messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub flow_bytes: i64,
    pub replicas: usize,
}

impl Default for Quota {
    fn default() -> Self {
        Self { flow_bytes: 512 << 20, replicas: 1 }
    }
}

impl Quota {
    fn finding_bytes(self) -> i64 {
        (self.flow_bytes / 16).max(8 << 20)
    }

    /// The limit for the account, against which NATS counts every replica.
    ///
    /// A stream evicts only after it has stored, and a full account refuses to store, so there is room to spare.
    pub fn account_bytes(self) -> i64 {
        const SPARE_BYTES: i64 = 16 << 20;
        (self.flow_bytes + self.finding_bytes() + TEMPLATES_BYTES + SPARE_BYTES) * self.replicas as i64
    }
}

/// Creates the streams and the bucket, or brings them to this quota.
pub async fn provision(jetstream: &jetstream::Context, quota: Quota) -> anyhow::Result<()> {
    let buffer = |name: &str, subject: &str, max_bytes| stream::Config {
        name: name.to_owned(),
        subjects: vec![subject.to_owned()],
        max_bytes,
        max_age: MAX_AGE,
        duplicate_window: DUPLICATE_WINDOW,
        num_replicas: quota.replicas,
        ..Default::default()
    };
    // A bucket is a stream that keeps the last message of each subject. Exporters repeat their templates, so it needs
    // no replicas, and so no Raft group.
    let templates = stream::Config {
        max_messages_per_subject: 1,
        num_replicas: 1,
        allow_direct: true,
        allow_rollup: true,
        deny_delete: true,
        ..buffer(&format!("KV_{TEMPLATES_BUCKET}"), &format!("$KV.{TEMPLATES_BUCKET}.>"), TEMPLATES_BYTES)
    };
    let streams = [
        buffer(FLOWS, "flows.*", quota.flow_bytes),
        buffer(FINDINGS, FINDING_SUBJECT, quota.finding_bytes()),
        templates,
    ];
    // In turn, since a server can fail to make an account's directory when two of its first streams come at once.
    for config in streams {
        let name = config.name.clone();
        let created = jetstream.create_or_update_stream(config).await;
        created.map_err(|error| anyhow::anyhow!("cannot create the stream {name}: {error}"))?;
    }
    Ok(())
}

/// A user of the account. Inference has none: it never talks to NATS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ingest,
    Graph,
    Correlation,
    /// The operator, which manages the streams and cannot read them.
    Provisioner,
}

/// Who may ask whom a question.
const CONVERSATIONS: [(Role, Role); 3] =
    [(Role::Correlation, Role::Graph), (Role::Correlation, Role::Ingest), (Role::Ingest, Role::Graph)];

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Graph => "graph",
            Self::Correlation => "correlation",
            Self::Provisioner => "provisioner",
        }
    }

    /// Replies come under this prefix, and it is all that the role may subscribe to.
    pub fn inbox(self) -> String {
        format!("_INBOX.{}", self.name())
    }

    /// The subjects that the role may publish to.
    pub fn publishes(self) -> Vec<String> {
        let reading = |stream: &str| {
            vec![
                format!("$JS.API.STREAM.INFO.{stream}"),
                format!("$JS.API.CONSUMER.CREATE.{stream}"),
                format!("$JS.API.CONSUMER.CREATE.{stream}.>"),
                format!("$JS.API.CONSUMER.INFO.{stream}.*"),
                format!("$JS.API.CONSUMER.DELETE.{stream}.*"),
                format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.*"),
            ]
        };
        let bucket = format!("KV_{TEMPLATES_BUCKET}");
        let (reads, writes) = match self {
            Self::Ingest => {
                let templates = [
                    format!("$KV.{TEMPLATES_BUCKET}.>"),
                    format!("$JS.API.DIRECT.GET.{bucket}.>"),
                    format!("$JS.FC.{bucket}.>"),
                ];
                (
                    [reading(&bucket), templates.into()].concat(),
                    &[BATCH_SUBJECT, BACKFILL_SUBJECT, NAMES_SUBJECT, TICK_SUBJECT][..],
                )
            }
            Self::Graph => (reading(FLOWS), &[FINDING_SUBJECT][..]),
            Self::Correlation => (reading(FINDINGS), &[VERDICT_SUBJECT, LEASE_SUBJECT][..]),
            Self::Provisioner => {
                (Vec::new(), &["$JS.API.STREAM.CREATE.*", "$JS.API.STREAM.UPDATE.*", "$JS.API.STREAM.DELETE.*"][..])
            }
        };
        reads.into_iter().chain(self.conversations()).chain(writes.iter().map(|&subject| subject.to_owned())).collect()
    }

    /// Where this role is asked. The subject lies under its inbox, and NATS vouches for the asker's name in it.
    pub(crate) fn question_subject(self, asker: &str) -> String {
        format!("{}.questions.{asker}", self.inbox())
    }

    /// Where this role answers the question that `token` tells from the asker's others.
    pub(crate) fn answer_subject(self, asker: Self, token: &str) -> String {
        format!("{}.answers.{}.{token}", asker.inbox(), self.name())
    }

    /// Who asked the question that came on this subject.
    pub(crate) fn asker(subject: &str) -> Option<Self> {
        let name = subject.rsplit('.').next()?;
        CONVERSATIONS.iter().map(|(asker, _)| *asker).find(|asker| asker.name() == name)
    }

    /// The subjects on which the role may ask or answer.
    fn conversations(self) -> Vec<String> {
        let mut subjects = Vec::new();
        for (asker, answerer) in CONVERSATIONS {
            if asker == self {
                subjects.push(answerer.question_subject(self.name()));
            }
        }
        for (asker, answerer) in CONVERSATIONS {
            if answerer == self {
                subjects.push(self.answer_subject(asker, "*"));
            }
        }
        subjects
    }
}
