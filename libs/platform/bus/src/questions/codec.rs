//! Correlation's questions to the graph and their answers, to and from their bytes.
//!
//! The asker cannot tell which release will answer, so it sends each question twice: as JSON, and a copy in format 1.
//! A graph of 0.1.0 can read only the copy, and later ones ignore the copy, so one answer comes either way.

use anyhow::{Context as _, bail};
use async_nats::HeaderMap;
use spoor_findings::question::{Answer, Question};

use super::format_1;
use crate::format;

/// Marks the copy in format 1.
const COPY_HEADER: &str = "Spoor-Copy";

/// A question or an answer as NATS carries it.
#[derive(Clone, Debug, Default)]
pub struct Encoded {
    pub headers: HeaderMap,
    pub payload: bytes::Bytes,
}

impl Encoded {
    pub(super) fn new(format: u32, payload: Vec<u8>) -> Self {
        Self { headers: format::headers(format), payload: payload.into() }
    }

    pub(super) fn format(&self) -> u32 {
        format::stated(Some(&self.headers)).unwrap_or(format::FIRST)
    }
}

impl From<async_nats::Message> for Encoded {
    fn from(message: async_nats::Message) -> Self {
        Self { headers: message.headers.unwrap_or_default(), payload: message.payload }
    }
}

/// The question, and its copy in format 1.
pub fn encode_question(question: &Question) -> anyhow::Result<[Encoded; 2]> {
    let original = Encoded::new(format::GRAPH_QUESTION, serde_json::to_vec(question)?);
    // If format 1 lacks the question, the copy asks for the status. That tells an old graph from one that is away.
    let old_question = format_1::convert(question).unwrap_or(format_1::Question::Status);
    let mut copy = Encoded::new(format::FIRST, postcard::to_stdvec(&old_question)?);
    copy.headers.insert(COPY_HEADER, "true");
    Ok([original, copy])
}

/// The graph's reply to a message, in that message's format. A copy gets none.
pub fn reply(message: &Encoded, answer: &dyn Fn(&Question) -> Answer) -> anyhow::Result<Option<Encoded>> {
    if message.headers.get(COPY_HEADER).is_some() {
        return Ok(None);
    }
    if message.format() == format::FIRST {
        let old_question: format_1::Question = postcard::from_bytes(&message.payload)?;
        let old_answer: format_1::Answer = format_1::convert(&answer(&format_1::convert(&old_question)?))?;
        return Ok(Some(Encoded::new(format::FIRST, postcard::to_stdvec(&old_answer)?)));
    }
    // A question that only a newer release knows is answered with `null`, so that its asker need not wait.
    let mut question: Option<Question> = None;
    if message.format() <= format::GRAPH_QUESTION {
        question = serde_json::from_slice(&message.payload).ok();
    }
    let payload = serde_json::to_vec(&question.as_ref().map(answer))?;
    Ok(Some(Encoded::new(format::GRAPH_QUESTION, payload)))
}

/// Reads the graph's reply to this question.
pub fn decode_answer(question: &Question, reply: &Encoded) -> anyhow::Result<Answer> {
    let answer = read_answer(question, reply).context("cannot read the graph service's answer")?;
    match (answer, question) {
        (Some(answer), _) => Ok(answer),
        // This means "ask again later", which is right while the graph waits for its upgrade.
        (None, Question::Verdicts) => Ok(Answer::Verdicts(None)),
        (None, _) => bail!("the graph service cannot answer this question until it has been upgraded"),
    }
}

/// `None` if the graph is of a release that does not know the question.
fn read_answer(question: &Question, reply: &Encoded) -> anyhow::Result<Option<Answer>> {
    match reply.format() {
        format::FIRST if format_1::convert::<format_1::Question>(question).is_err() => Ok(None),
        format::FIRST => {
            let old_answer: format_1::Answer = postcard::from_bytes(&reply.payload)?;
            Ok(Some(format_1::convert(&old_answer)?))
        }
        format::GRAPH_QUESTION => Ok(serde_json::from_slice(&reply.payload)?),
        newer => bail!("it is in format {newer}, from a newer release. Upgrade this service"),
    }
}
