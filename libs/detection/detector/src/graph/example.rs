//! A conversation in 16 bytes, enough to find it in the logs.

use spoor_findings::ExampleFlow;

use crate::{
    checkpoint::columns,
    clock::{TimeShift, time},
    conversations::Conversation,
};

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(crate) struct Example {
    /// Milliseconds in the upper 48 bits, and the client's port in the rest.
    start_and_port: i64,
    /// From the client and from the server. Exact below [`COARSE`], and in steps of [`COARSE_BYTES`] from there.
    sizes: [u32; 2],
}

columns!(Example { start_and_port, sizes });

const COARSE: u64 = 1 << 31;
const COARSE_BYTES: u64 = 1 << 14;
const UNKNOWN: u32 = u32::MAX;

impl Example {
    pub const NONE: Self = Self { start_and_port: i64::MIN, sizes: [UNKNOWN; 2] };

    pub fn of(conversation: &Conversation) -> Self {
        let shorten = |bytes: u64| match bytes.checked_sub(COARSE) {
            None => bytes as u32,
            Some(more) => (COARSE + more / COARSE_BYTES).min(u64::from(UNKNOWN - 1)) as u32,
        };
        Self {
            start_and_port: conversation.start << 16 | i64::from(conversation.client_port),
            sizes: [conversation.sent, conversation.received].map(|bytes| bytes.map_or(UNKNOWN, shorten)),
        }
    }

    pub fn shifted(self, shift: TimeShift) -> Self {
        if self == Self::NONE {
            return self;
        }
        let (start, port) = (self.start_and_port >> 16, self.start_and_port & 0xffff);
        Self { start_and_port: shift.time(start) << 16 | port, ..self }
    }

    pub fn flow(self) -> Option<ExampleFlow> {
        let lengthen = |size: u64| size.checked_sub(COARSE).map_or(size, |more| COARSE + more * COARSE_BYTES);
        let [client_bytes, server_bytes] = self.sizes.map(|size| (size != UNKNOWN).then(|| lengthen(size.into())));
        let (start, client_port) = (time(self.start_and_port >> 16), self.start_and_port as u16);
        (self != Self::NONE).then_some(ExampleFlow { start, client_port, client_bytes, server_bytes })
    }
}
