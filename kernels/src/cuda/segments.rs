//! Divides a graph's edges so that no group of threads gets many more than the others.

/// Up to this many edges, a node is one segment.
const SHORT: u32 = 64;

/// `Segment` in attention.cu: the node, the first and the end of its rows, and the row of the result.
type Segment = [u32; 4];

pub(super) struct Segments {
    /// Runs of edges. A hub's parts write to spare rows after the nodes' own.
    pub parts: Vec<Segment>,
    /// Runs of those spare rows, one for each hub.
    pub hubs: Vec<Segment>,
    /// The node of each edge.
    pub owners: Vec<u32>,
    /// The nodes' and the spare ones.
    pub rows: usize,
}

impl Segments {
    pub fn new(offsets: &[u32]) -> Self {
        let (mut parts, mut hubs, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        let mut spare = offsets.len().saturating_sub(1) as u32;
        for (span, node) in offsets.windows(2).zip(0..) {
            let (begin, end) = (span[0], span[1]);
            owners.resize(end as usize, node);
            if end - begin <= SHORT {
                parts.push([node, begin, end, node]);
                continue;
            }
            // At the square root, joining the parts takes as long as one of them.
            let (length, first) = ((end - begin).isqrt().max(SHORT), spare);
            for begin in (begin..end).step_by(length as usize) {
                parts.push([node, begin, end.min(begin + length), spare]);
                spare += 1;
            }
            hubs.push([node, first, spare, node]);
        }
        Self { parts, hubs, owners, rows: spare as usize }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hub_of_fifty_thousand_is_never_more_than_225_steps_of_work() {
        let segments = Segments::new(&[0, 0, 50_000, 50_003]);
        let longest = segments.parts.iter().chain(&segments.hubs).map(|[_, begin, end, _]| end - begin).max();
        assert_eq!((longest, segments.hubs.len()), (Some(225), 1));
        assert_eq!(segments.parts.iter().map(|[_, begin, end, _]| end - begin).sum::<u32>(), 50_003);
    }
}
