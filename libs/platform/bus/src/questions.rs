//! Questions between services, over plain NATS. Nothing is stored, and an answer may not come.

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

/// Who may ask whom.
const CONVERSATIONS: [(Role, Role); 3] =
    [(Role::Correlation, Role::Graph), (Role::Correlation, Role::Ingest), (Role::Ingest, Role::Graph)];

impl Role {
    /// Under the role's inbox, which is all that it may subscribe to. NATS vouches for the asker's name.
    fn questions(self, asker: &str) -> String {
        format!("{}.questions.{asker}", self.inbox())
    }

    /// The subjects on which the role may ask or answer.
    pub(super) fn conversations(self) -> Vec<String> {
        let asking = CONVERSATIONS.iter().filter(|(asker, _)| *asker == self).map(|(_, to)| to.questions(self.name()));
        let answering = CONVERSATIONS.iter().filter(|(_, to)| *to == self).map(|(asker, _)| self.answers(*asker, "*"));
        asking.chain(answering).collect()
    }

    fn answers(self, asker: Self, last: &str) -> String {
        format!("{}.answers.{}.{last}", asker.inbox(), self.name())
    }
}

impl Bus {
    pub async fn questions(&self) -> anyhow::Result<Questions> {
        let client = self.jetstream.client();
        Ok(Questions { subscription: client.subscribe(self.role.questions("*")).await?, client })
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
        let reply = role.answers(self.role, client.new_inbox().rsplit('.').next().unwrap_or_default());
        let mut replies = client.subscribe(reply.clone()).await?;
        client.publish_with_reply(role.questions(self.role.name()), reply, question).await?;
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
    /// Answers for as long as `work` is waiting. `answer` is told who asks, and gives `None` for
    /// a question that it cannot read.
    pub async fn answer_during<T>(
        &mut self,
        work: impl Future<Output = T>,
        answer: impl Fn(Role, &[u8]) -> Option<Vec<u8>>,
    ) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            let question = tokio::select! {
                Some(question) = self.subscription.next() => question,
                outcome = &mut work => return outcome,
            };
            let mut askers = CONVERSATIONS.iter().map(|(asker, _)| *asker);
            if let Some(asker) = askers.find(|asker| question.subject.rsplit('.').next() == Some(asker.name()))
                && let Some((reply, answer)) = question.reply.zip(answer(asker, &question.payload))
                && let Err(error) = self.client.publish(reply, answer.into()).await
            {
                tracing::warn!(%error, "cannot answer a question");
            }
        }
    }
}
