//! Nodes and edges are numbered in order of arrival, and a number is used again once its owner is forgotten.

pub(crate) type NodeId = u32;
pub(crate) type EdgeId = u32;
