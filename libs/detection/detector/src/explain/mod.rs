//! Puts an edge that the model accused into words.

mod explainer;
mod technique;
mod words;

pub(crate) use explainer::{Explainer, ScoredEdge};
