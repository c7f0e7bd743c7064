//! Rejects a malformed request before it reaches a kernel.

use spoor_model::{
    Shape,
    features::{EdgeFeature, HostFeature},
};
use spoor_types::inference::{Candidates, InferenceError, Neighbourhoods};

/// Returns the number of hosts and of edges.
pub(crate) fn neighbourhoods(graph: &Neighbourhoods) -> Result<(usize, usize), InferenceError> {
    let (hosts, edges) = match graph.offsets.as_slice() {
        [0, .., last] if graph.offsets.is_sorted() => (graph.offsets.len() - 1, *last as usize),
        _ => {
            return Err(InferenceError::Malformed(
                "offsets must start at 0, never fall, and cover at least one host".into(),
            ));
        }
    };
    matrix("hosts", &graph.hosts, &[hosts], HostFeature::COUNT)?;
    matrix("edges", &graph.edges, &[edges], EdgeFeature::COUNT)?;
    matrix("mean", &graph.mean, &[1, hosts], HostFeature::COUNT)?;
    matrix("deviation", &graph.deviation, &[graph.mean.len() / HostFeature::COUNT], HostFeature::COUNT)?;
    if graph.deviation.iter().any(|&deviation| deviation < 0.0) {
        return Err(InferenceError::Malformed("a deviation is negative".into()));
    }
    Ok((hosts, edges))
}

pub(crate) fn candidates(candidates: &Candidates, shape: Shape) -> Result<(), InferenceError> {
    let (hosts, edges) = neighbourhoods(&candidates.graph)?;
    matrix("own", &candidates.own, &[hosts], shape.state_width())?;
    matrix("neighbours", &candidates.neighbours, &[edges], shape.state_width())?;
    matrix("history", &candidates.history, &[hosts * Shape::STEPS], shape.graph_width)?;
    matrix("pooled", &candidates.pooled, &[Shape::STEPS, hosts * Shape::STEPS], shape.graph_width)
}

fn matrix(name: &str, values: &[f32], rows: &[usize], columns: usize) -> Result<(), InferenceError> {
    if !rows.iter().any(|rows| rows * columns == values.len()) {
        let found = values.len();
        return Err(InferenceError::Malformed(format!("{name} has {found} values, not {rows:?} rows of {columns}")));
    }
    // A fold, unlike `all`, has no early exit to stop it vectorising.
    if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
        return Err(InferenceError::Malformed(format!("{name} has a value that is not finite")));
    }
    Ok(())
}
