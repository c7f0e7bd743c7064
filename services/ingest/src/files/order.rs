//! An external merge sort into [`Flow::event_order`].

use std::{
    cmp::Ordering,
    collections::{BinaryHeap, VecDeque, binary_heap::PeekMut},
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    net::IpAddr,
};

use foldhash::HashMap;
use spoor_types::{Flow, FlowBatch, PeerName, Time};

use super::ReadError;
use crate::Records;

/// With their keys, 64 MiB.
pub const RUN_FLOWS: usize = 1 << 19;
const BLOCK_FLOWS: usize = 1024;
/// Distinct pairs of address and name that are kept from files.
pub const MAX_NAMES: usize = 500_000;

impl From<io::Error> for ReadError {
    fn from(cause: io::Error) -> Self {
        Self::Spill { cause }
    }
}

struct Block {
    offset: u64,
    length: usize,
    first_end: Time,
}

pub struct Sorter {
    run_flows: usize,
    flows: Vec<Flow>,
    /// Each pair with the first time that it was seen.
    names: HashMap<(IpAddr, String), Time>,
    file: Option<File>,
    written: u64,
    runs: Vec<VecDeque<Block>>,
}

impl Sorter {
    pub fn new(run_flows: usize) -> Self {
        Self { run_flows, flows: Vec::new(), names: HashMap::default(), file: None, written: 0, runs: Vec::new() }
    }

    pub fn add(&mut self, records: &mut Records) -> Result<(), ReadError> {
        for PeerName { time, address, name } in records.names.drain(..) {
            if self.names.len() < MAX_NAMES {
                self.names.entry((address, name)).and_modify(|first| *first = time.min(*first)).or_insert(time);
            }
        }
        if self.flows.len() + records.flows.len() > self.run_flows {
            self.spill()?;
        }
        self.flows.append(&mut records.flows);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let mut run = VecDeque::new();
        for keys in sorted_keys(&self.flows).chunks(BLOCK_FLOWS) {
            let batch: FlowBatch = keys.iter().map(|(_, index)| &self.flows[*index]).collect();
            file.write_all(batch.as_bytes())?;
            run.push_back(Block { offset: self.written, length: batch.as_bytes().len(), first_end: keys[0].0 });
            self.written += batch.as_bytes().len() as u64;
        }
        self.runs.push(run);
        self.flows.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<InOrder, ReadError> {
        if self.file.is_some() {
            self.spill()?;
            self.flows = Vec::new();
        }
        let mut names: Vec<_> =
            self.names.into_iter().map(|((address, name), time)| PeerName { time, address, name }).collect();
        names.sort_unstable();
        Ok(InOrder { names, flows: self.flows, spilled: self.file.map(|file| (file, self.runs)) })
    }
}

/// Flows are large, so their ends and places are sorted instead.
fn sorted_keys(flows: &[Flow]) -> Vec<(Time, usize)> {
    let mut keys: Vec<(Time, usize)> = flows.iter().map(Flow::end).zip(0..).collect();
    keys.sort_unstable_by_key(|(end, _)| *end);
    for ties in keys.chunk_by_mut(|one, other| one.0 == other.0) {
        ties.sort_unstable_by(|one, other| flows[one.1].event_order(&flows[other.1]));
    }
    keys
}

/// Everything that was read, ready to be handed over in order.
pub struct InOrder {
    /// Each pair of address and name once, in order of when it was first seen.
    pub names: Vec<PeerName>,
    flows: Vec<Flow>,
    spilled: Option<(File, Vec<VecDeque<Block>>)>,
}

impl InOrder {
    /// Calls `take` with the flows in [`Flow::event_order`], about a thousand at a time.
    pub fn for_each<E: From<ReadError>>(self, mut take: impl FnMut(&[Flow]) -> Result<(), E>) -> Result<(), E> {
        let mut slice = Vec::with_capacity(BLOCK_FLOWS);
        let Some((mut file, runs)) = self.spilled else {
            return sorted_keys(&self.flows).chunks(BLOCK_FLOWS).try_for_each(|keys| {
                slice.clear();
                slice.extend(keys.iter().map(|(_, index)| self.flows[*index]));
                take(&slice)
            });
        };
        let mut heads: BinaryHeap<Head> = runs.into_iter().filter_map(Head::unread).collect();
        while let Some(mut head) = heads.peek_mut() {
            match head.flows.pop_front() {
                Some(flow) => slice.push(flow),
                None => head.load(&mut file).map_err(ReadError::from)?,
            }
            match head.flows.front().map(Flow::end).or(head.blocks.front().map(|block| block.first_end)) {
                Some(end) => head.end = end,
                None => drop(PeekMut::pop(head)),
            }
            if slice.len() == BLOCK_FLOWS {
                take(&slice)?;
                slice.clear();
            }
        }
        if slice.is_empty() { Ok(()) } else { take(&slice) }
    }
}

/// What is left of one run. A block is read only when its turn comes, so runs that do not overlap take no memory.
struct Head {
    end: Time,
    flows: VecDeque<Flow>,
    blocks: VecDeque<Block>,
}

impl Head {
    fn unread(blocks: VecDeque<Block>) -> Option<Self> {
        Some(Self { end: blocks.front()?.first_end, flows: VecDeque::new(), blocks })
    }

    fn load(&mut self, file: &mut File) -> io::Result<()> {
        let Some(block) = self.blocks.pop_front() else { return Ok(()) };
        let mut bytes = vec![0; block.length];
        file.seek(SeekFrom::Start(block.offset))?;
        file.read_exact(&mut bytes)?;
        self.flows = FlowBatch::decode(&bytes).map_err(io::Error::other)?.into();
        Ok(())
    }
}

/// Reversed, since the heap gives its greatest first. Among equal ends, a block that is still to be read comes first.
impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        other.end.cmp(&self.end).then_with(|| match (other.flows.front(), self.flows.front()) {
            (Some(theirs), Some(ours)) => theirs.event_order(ours),
            (theirs, ours) => theirs.is_some().cmp(&ours.is_some()),
        })
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}

#[cfg(test)]
mod tests {
    use spoor_types::Count;

    use super::*;

    #[test]
    fn spilling_gives_the_order_of_a_plain_sort() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut flows: Vec<Flow> = (0..20_000)
            .map(|_| Flow {
                start: Time(random.i64(..i64::MAX) % 40),
                duration_micros: Count::new(random.u64(..3)),
                src_port: Some(random.u16(..50)),
                ..Flow::EMPTY
            })
            .collect();
        let results = [1500, 7000, usize::MAX].map(|run_flows| {
            let mut sorter = Sorter::new(run_flows);
            for chunk in flows.chunks(700) {
                sorter.add(&mut Records { flows: chunk.to_vec(), names: Vec::new() }).unwrap();
            }
            let mut sorted = Vec::new();
            let collect = |slice: &[Flow]| {
                sorted.extend_from_slice(slice);
                Ok::<_, ReadError>(())
            };
            sorter.finish().unwrap().for_each(collect).unwrap();
            sorted
        });
        flows.sort_by(Flow::event_order);
        assert!(results.iter().all(|sorted| *sorted == flows));
    }
}
