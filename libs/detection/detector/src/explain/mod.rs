//! Puts an edge that the model accused into words.

mod description;
mod explainer;
mod technique;
mod units;
mod words;

pub(crate) use description::describe;
pub(crate) use explainer::{Explainer, ScoredEdge};
