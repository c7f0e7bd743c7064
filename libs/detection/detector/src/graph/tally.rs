//! What an edge has really carried, and when. Only analysts see it: the model reads the fading totals in `meter`.

use crate::{
    checkpoint::{Column, Columns, columns},
    clock::{Millis, SECOND, TimeShift},
    conversations::Conversation,
};

/// A sensor's time in whole seconds since 1970. Zero means that it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
#[repr(C, packed)]
pub(crate) struct Stamp {
    seconds: u32,
}

columns!(Stamp { seconds });

impl Stamp {
    #[inline]
    fn of(time: Millis) -> Self {
        Self { seconds: u32::try_from(time / SECOND).unwrap_or(0) }
    }

    pub fn get(self) -> Option<Millis> {
        (self.seconds != 0).then_some(Millis::from(self.seconds) * SECOND)
    }

    pub fn shifted(self, shift: TimeShift) -> Self {
        self.get().map_or(self, |time| Self::of(shift.time(time)))
    }

    #[inline]
    fn lower_to(&mut self, other: Self) {
        if self.seconds == 0 || other < *self {
            *self = other;
        }
    }
}

/// A count in 48 bits, which stops at 281 TB.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ByteCount([u8; 6]);

impl ByteCount {
    const MAX: u64 = (1 << 48) - 1;

    #[inline]
    fn new(count: u64) -> Self {
        let [low @ .., _, _] = count.min(Self::MAX).to_le_bytes();
        Self(low)
    }

    #[inline]
    pub fn get(self) -> u64 {
        let mut bytes = [0; 8];
        bytes[..6].copy_from_slice(&self.0);
        u64::from_le_bytes(bytes)
    }

    #[inline]
    fn add(&mut self, bytes: Option<u64>) {
        *self = Self::new(self.get().saturating_add(bytes.unwrap_or(0)));
    }
}

impl Columns for ByteCount {
    const WIDTH: usize = u64::WIDTH;

    fn describe(name: &str, columns: &mut Vec<Column>) {
        u64::describe(name, columns);
    }

    fn write(&self, row: &mut [u8]) {
        self.get().write(row);
    }

    fn read(row: &[u8]) -> Self {
        Self::new(u64::read(row))
    }
}

/// What holds of an edge for as long as it is remembered.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed)]
pub(crate) struct Span {
    pub first: Stamp,
    pub last: Stamp,
    /// The server's port if it has always been the same, and otherwise zero. An edge's key has one value for all high ports.
    pub only_port: u16,
}

columns!(Span { first, last, only_port });

impl Span {
    pub fn shift_times(&mut self, shift: TimeShift) {
        self.first = self.first.shifted(shift);
        self.last = self.last.shifted(shift).max(self.first);
    }

    pub fn starting_with(conversation: &Conversation) -> Self {
        let start = Stamp::of(conversation.start);
        Self { first: start, last: start, only_port: conversation.server_port }
    }

    #[inline]
    pub fn note(&mut self, conversation: &Conversation) {
        // An edge from a checkpoint without spans began at an unknown time.
        if self.first.get().is_some() {
            self.first = self.first.min(Stamp::of(conversation.start));
        }
        self.last = self.last.max(Stamp::of(conversation.end));
        if self.only_port != conversation.server_port {
            self.only_port = 0;
        }
    }
}

/// Exact totals since `since`. A new edge counts from its beginning, and a familiar one from the last step that it
/// began within its usual amounts, so that a theft through the cloud drive is not dated to the drive's first use.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed)]
pub(crate) struct Tally {
    pub since: Stamp,
    pub connections: u32,
    pub sent: ByteCount,
    pub received: ByteCount,
    /// How often it has started again, as a number that wraps.
    pub restarts: u16,
}

columns!(Tally { since, connections, sent, received, restarts });

impl Tally {
    pub fn restart(&mut self) {
        *self = Self { restarts: self.restarts.wrapping_add(1), ..Self::default() };
    }

    #[inline]
    pub fn note(&mut self, conversation: &Conversation, opens: bool) {
        self.since.lower_to(Stamp::of(conversation.start));
        self.connections = self.connections.saturating_add(opens.into());
        self.sent.add(conversation.sent);
        self.received.add(conversation.received);
    }
}
