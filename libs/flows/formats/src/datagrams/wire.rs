//! Big-endian reads that cannot leave the datagram.

use std::net::IpAddr;

/// Reads forwards. Every read fails with `None` at the end.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*head)
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }
}

/// Where a field lies in its record. A length of zero means that the template lacks it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot {
    pub offset: u16,
    pub length: u16,
}

const SCRATCH_BYTES: usize = (1 << 16) + 16;

/// A copy of one set, in a buffer so large that 16 bytes can be read at any 16-bit offset. The compiler can see that,
/// so a field of any width costs one load and one shift, with no bounds check.
pub struct Scratch(Box<[u8; SCRATCH_BYTES]>);

impl Default for Scratch {
    fn default() -> Self {
        Self(Box::new([0; SCRATCH_BYTES]))
    }
}

impl Scratch {
    /// `set` is under 64 KiB, since its length came in 16 bits.
    pub fn load(&mut self, set: &[u8]) {
        self.0[..set.len()].copy_from_slice(set);
    }

    #[inline]
    pub fn record(&self, start: usize) -> Record<'_> {
        Record { bytes: &self.0, start: start as u16 }
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    bytes: &'a [u8; SCRATCH_BYTES],
    start: u16,
}

impl<'a> Record<'a> {
    #[inline(always)]
    fn array<const N: usize>(self, slot: Slot) -> [u8; N] {
        let at = usize::from(self.start.wrapping_add(slot.offset));
        let mut array = [0; N];
        array.copy_from_slice(&self.bytes[at..at + N]);
        array
    }

    /// An unsigned integer of one to eight bytes.
    #[inline(always)]
    pub fn number(self, slot: Slot) -> Option<u64> {
        let unused_bits = u32::from(slot.length).wrapping_mul(8).wrapping_neg();
        (slot.length != 0).then(|| u64::from_be_bytes(self.array(slot)).wrapping_shr(unused_bits))
    }

    #[inline(always)]
    pub fn ipv4(self, slot: Slot) -> IpAddr {
        self.array::<4>(slot).into()
    }

    #[inline(always)]
    pub fn address(self, slot: Slot) -> Option<IpAddr> {
        match slot.length {
            4 => Some(self.ipv4(slot)),
            16 => Some(self.array::<16>(slot).into()),
            _ => None,
        }
    }

    pub fn slice(self, slot: Slot) -> Option<&'a [u8]> {
        let at = usize::from(self.start.wrapping_add(slot.offset));
        self.bytes.get(at..at + usize::from(slot.length)).filter(|bytes| !bytes.is_empty())
    }
}
