//! Either kind of request, borrowed. A host's answer depends on no other host, so requests can be cut and joined.

use std::ops::Range;

use super::{Candidates, HISTORY_STEPS, Neighbourhoods};

/// The fields of [`Candidates`]. For [`Neighbourhoods`] alone, those from `own` on are empty.
///
/// The methods that cut or join expect a request that is well formed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Input<'a> {
    pub hosts: &'a [f32],
    /// In a piece of a larger request, they do not start at zero.
    pub offsets: &'a [u32],
    pub edges: &'a [f32],
    pub mean: &'a [f32],
    pub deviation: &'a [f32],
    pub own: &'a [f32],
    pub neighbours: &'a [f32],
    pub history: &'a [f32],
    pub pooled: &'a [f32],
}

impl<'a> From<&'a Neighbourhoods> for Input<'a> {
    fn from(Neighbourhoods { hosts, offsets, edges, mean, deviation }: &'a Neighbourhoods) -> Self {
        Self { hosts, offsets, edges, mean, deviation, ..Self::default() }
    }
}

impl<'a> From<&'a Candidates> for Input<'a> {
    fn from(Candidates { graph, own, neighbours, history, pooled }: &'a Candidates) -> Self {
        Self { own, neighbours, history, pooled, ..graph.into() }
    }
}

impl Input<'_> {
    pub fn host_count(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    pub fn edge_count(&self) -> usize {
        self.offsets.last().zip(self.offsets.first()).map_or(0, |(last, first)| last.saturating_sub(*first) as usize)
    }

    pub fn offsets_from_zero(&self) -> Vec<u32> {
        self.offsets.iter().map(|offset| offset - self.offsets[0]).collect()
    }

    /// The measure of work: a row for each edge and each host, or for each step of a host's history.
    pub fn rows(&self) -> usize {
        self.edge_count() + self.host_count() * self.rows_per_host()
    }

    fn rows_per_host(&self) -> usize {
        if self.history.is_empty() { 1 } else { HISTORY_STEPS }
    }

    /// The measure of size.
    pub fn value_count(&self) -> usize {
        let Self { hosts, offsets: _, edges, mean, deviation, own, neighbours, history, pooled } = self;
        [hosts, edges, mean, deviation, own, neighbours, history, pooled].iter().map(|values| values.len()).sum()
    }

    /// Consecutive pieces of at most `rows`. A host with more is a piece by itself.
    pub fn cut(self, rows: usize) -> Vec<Self> {
        if self.rows() <= rows {
            return vec![self];
        }
        let (mut pieces, mut first, mut taken) = (Vec::new(), 0, 0);
        for (host, span) in self.offsets.windows(2).enumerate() {
            let cost = (span[1] - span[0]) as usize + self.rows_per_host();
            if taken > 0 && taken + cost > rows {
                pieces.push(self.piece(first..host));
                first = host;
                taken = 0;
            }
            taken += cost;
        }
        pieces.push(self.piece(first..self.host_count()));
        pieces
    }

    pub fn piece(self, hosts: Range<usize>) -> Self {
        let place = |host: usize| (self.offsets[host] - self.offsets[0]) as usize;
        let edges = place(hosts.start)..place(hosts.end);
        let of_hosts = |values| rows_of(values, self.host_count(), &hosts);
        let [mean, deviation, pooled] =
            [(self.mean, self.hosts), (self.deviation, self.hosts), (self.pooled, self.history)]
                .map(|(values, like)| if values.len() == like.len() { of_hosts(values) } else { values });
        Self {
            hosts: of_hosts(self.hosts),
            offsets: &self.offsets[hosts.start..=hosts.end],
            edges: rows_of(self.edges, self.edge_count(), &edges),
            own: of_hosts(self.own),
            neighbours: rows_of(self.neighbours, self.edge_count(), &edges),
            history: of_hosts(self.history),
            mean,
            deviation,
            pooled,
        }
    }

    /// One request with the hosts of all the parts, which are of one kind.
    pub fn stack(parts: &[Self]) -> Candidates {
        let mut offsets = vec![0];
        for part in parts {
            let before = offsets[offsets.len() - 1];
            offsets.extend(part.offsets[1..].iter().map(|offset| offset - part.offsets[0] + before));
        }
        let join = |field: fn(&Self) -> &[f32]| parts.iter().map(field).collect::<Vec<_>>().concat();
        let [mean, deviation] = share(parts, |part| ([part.mean, part.deviation], part.hosts));
        let [pooled] = share(parts, |part| ([part.pooled], part.history));
        Candidates {
            graph: Neighbourhoods { hosts: join(|p| p.hosts), offsets, edges: join(|p| p.edges), mean, deviation },
            own: join(|part| part.own),
            neighbours: join(|part| part.neighbours),
            history: join(|part| part.history),
            pooled,
        }
    }
}

fn rows_of<'a>(values: &'a [f32], rows: usize, wanted: &Range<usize>) -> &'a [f32] {
    let width = values.len() / rows.max(1);
    &values[wanted.start * width..wanted.end * width]
}

/// Joins fields that are either given once, or for each host like the second thing that `fields` returns. They stay
/// given once if all the parts agree.
fn share<'a, const N: usize>(
    parts: &[Input<'a>],
    fields: impl Fn(&Input<'a>) -> ([&'a [f32]; N], &'a [f32]),
) -> [Vec<f32>; N] {
    let agrees = |part: &Input<'a>| {
        let (values, like) = fields(part);
        values[0].len() * part.host_count() == like.len() && values == fields(&parts[0]).0
    };
    let shared = parts.first().filter(|_| parts.iter().all(agrees));
    std::array::from_fn(|field| match shared {
        Some(first) => fields(first).0[field].to_vec(),
        None => {
            let repeated =
                |(values, like): ([&[f32]; N], &[f32])| values[field].repeat(like.len() / values[field].len());
            parts.iter().map(&fields).map(repeated).collect::<Vec<_>>().concat()
        }
    })
}
