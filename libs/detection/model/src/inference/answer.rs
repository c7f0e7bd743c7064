use super::{Embedded, Input, Scored};

/// How far into the model a request goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Embed,
    Score,
}

/// Either kind of answer. What its stage does not give is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub embeddings: Vec<f32>,
    pub logits: Vec<f32>,
    pub behaviours: Vec<f32>,
    pub attention: Vec<f32>,
}

impl Answer {
    /// From the answers to the pieces of [`Input::cut`].
    pub fn join(mut pieces: Vec<Self>) -> Self {
        if pieces.len() == 1 {
            return pieces.swap_remove(0);
        }
        let join = |field: fn(&Self) -> &[f32]| pieces.iter().map(field).collect::<Vec<_>>().concat();
        Self {
            embeddings: join(|piece| &piece.embeddings),
            logits: join(|piece| &piece.logits),
            behaviours: join(|piece| &piece.behaviours),
            attention: join(|piece| &piece.attention),
        }
    }

    /// Into the answers to the parts of [`Input::stack`].
    pub fn split(&self, parts: &[Input]) -> Vec<Self> {
        fn deal<'a>(mut values: &'a [f32], rows: usize) -> impl FnMut(usize) -> Vec<f32> + 'a {
            let width = values.len() / rows.max(1);
            move |count| values.split_off(..count * width).unwrap_or_default().to_vec()
        }
        let (hosts, edges) = (parts.iter().map(Input::host_count).sum(), parts.iter().map(Input::edge_count).sum());
        let (mut embeddings, mut logits) = (deal(&self.embeddings, hosts), deal(&self.logits, hosts));
        let (mut behaviours, mut attention) = (deal(&self.behaviours, edges), deal(&self.attention, edges));
        let answer = |part: &Input| Self {
            embeddings: embeddings(part.host_count()),
            logits: logits(part.host_count()),
            behaviours: behaviours(part.edge_count()),
            attention: attention(part.edge_count()),
        };
        parts.iter().map(answer).collect()
    }
}

impl From<Answer> for Embedded {
    fn from(Answer { embeddings, logits, behaviours, .. }: Answer) -> Self {
        Self { embeddings, screen: logits, behaviours }
    }
}

impl From<Answer> for Scored {
    fn from(Answer { logits, behaviours, attention, .. }: Answer) -> Self {
        Self { logits, behaviours, attention }
    }
}
