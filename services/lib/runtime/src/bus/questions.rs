//! Questions from correlation to the other services, over plain NATS. Nothing is stored, and an answer may not come.

use std::time::Duration;

use anyhow::Context as _;
use async_nats::{Client, Subscriber};
use bytes::Bytes;
use futures::StreamExt;

use super::{Bus, Role};

/// One service's side.
pub struct Questions {
    client: Client,
    subscription: Subscriber,
}

impl Role {
    /// Under the role's inbox, which is all that it may subscribe to.
    fn questions(self) -> String {
        format!("{}.questions", self.inbox())
    }

    /// The subjects on which the role may ask or answer.
    pub(super) fn conversations(self) -> Vec<String> {
        match self {
            Self::Correlation => vec![Self::Graph.questions(), Self::Ingest.questions()],
            Self::Graph | Self::Ingest => vec![self.answers("*")],
            Self::Provisioner => Vec::new(),
        }
    }

    fn answers(self, last: &str) -> String {
        format!("{}.answers.{}.{last}", Self::Correlation.inbox(), self.name())
    }
}

impl Bus {
    pub async fn questions(&self, role: Role) -> anyhow::Result<Questions> {
        let client = self.jetstream.client();
        Ok(Questions { subscription: client.subscribe(role.questions()).await?, client })
    }

    /// Waits up to `patience` for the first answer, and then `linger` for each further replica's.
    pub async fn ask(
        &self,
        role: Role,
        question: Bytes,
        patience: Duration,
        linger: Duration,
    ) -> anyhow::Result<Vec<Bytes>> {
        anyhow::ensure!(self.is_connected(), "not connected to NATS");
        let client = self.jetstream.client();
        let reply = role.answers(client.new_inbox().rsplit('.').next().unwrap_or_default());
        let mut replies = client.subscribe(reply.clone()).await?;
        client.publish_with_reply(role.questions(), reply, question).await?;
        let first = tokio::time::timeout(patience, replies.next()).await.ok().flatten();
        // The server itself answers, with a status, when nobody listens.
        let first = first.filter(|message| message.status.is_none());
        let mut answers = vec![first.with_context(|| format!("the {} service does not answer", role.name()))?.payload];
        while !linger.is_zero()
            && let Ok(Some(message)) = tokio::time::timeout(linger, replies.next()).await
        {
            answers.push(message.payload);
        }
        Ok(answers)
    }
}

impl Questions {
    /// Answers for as long as `work` is waiting. `answer` gives `None` for a question that it cannot read.
    pub async fn answer_during<T>(
        &mut self,
        work: impl Future<Output = T>,
        answer: impl Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            let question = tokio::select! {
                Some(question) = self.subscription.next() => question,
                outcome = &mut work => return outcome,
            };
            if let Some((reply, answer)) = question.reply.zip(answer(&question.payload))
                && let Err(error) = self.client.publish(reply, answer.into()).await
            {
                tracing::warn!(%error, "cannot answer a question");
            }
        }
    }
}
