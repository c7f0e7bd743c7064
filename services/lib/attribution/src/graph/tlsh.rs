//! The distance between two TLSH digests, which finds near-duplicates.

/// Two files this close are one piece of malware with small changes.
pub(crate) const SAME: u32 = 30;
/// Past this, a distance says nothing.
pub(crate) const RELATED: u32 = 100;

const LOW_BITS: u64 = 0x5555_5555_5555_5555;

#[derive(Clone, Copy)]
pub(crate) struct Tlsh {
    checksum: u8,
    length: u8,
    ratios: [u8; 2],
    /// 128 quartiles, of two bits each.
    body: [u64; 4],
}

impl Tlsh {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(['T', 't']).map_or(Some(text), |rest| rest.strip_prefix('1'))?;
        let bytes: [u8; 35] = data_encoding::HEXUPPER_PERMISSIVE.decode(digits.as_bytes()).ok()?.try_into().ok()?;
        let words = bytes[3..].as_chunks().0;
        Some(Self {
            checksum: bytes[0],
            length: bytes[1].rotate_left(4),
            ratios: [bytes[2] >> 4, bytes[2] & 15],
            body: std::array::from_fn(|word| u64::from_be_bytes(words[word])),
        })
    }

    /// `None` if it is over `limit`.
    pub fn distance(&self, other: &Self, limit: u32) -> Option<u32> {
        let around = |a: u8, b: u8, circle: u32| u32::from(a.abs_diff(b)).min(circle - u32::from(a.abs_diff(b)));
        let length = around(self.length, other.length, 256);
        let mut total = u32::from(self.checksum != other.checksum) + if length > 1 { 12 * length } else { length };
        for (a, b) in self.ratios.into_iter().zip(other.ratios) {
            let steps = around(a, b, 16);
            total += if steps > 1 { 12 * (steps - 1) } else { steps };
        }
        for (a, b) in self.body.into_iter().zip(other.body) {
            if total > limit {
                return None;
            }
            // Quartiles count their difference, except that opposite ones count 6. Where both bits differ, the pair is
            // 0 and 3 if one's own bits agree, and otherwise 1 and 2.
            let (low, high, mixed) = ((a ^ b) & LOW_BITS, (a ^ b) >> 1 & LOW_BITS, (a ^ a >> 1) & LOW_BITS);
            total += low.count_ones() + 2 * (high & !low).count_ones() + 5 * (high & low & !mixed).count_ones();
        }
        (total <= limit).then_some(total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pair_of_quartiles_and_each_header_field_costs_what_tlsh_defines() {
        let digest = |header: &str, last: u8| Tlsh::parse(&format!("T1{header}{}{last:X}", "0".repeat(63))).unwrap();
        for (a, b) in (0..4_u8).flat_map(|a| (0..4).map(move |b| (a, b))) {
            let expected = [0, 1, 2, 6][usize::from(a.abs_diff(b))];
            assert_eq!(digest("000000", a).distance(&digest("000000", b), 999), Some(expected), "{a} and {b}");
        }
        let from_zero = |header| digest("000000", 0).distance(&digest(header, 0), 40);
        let headers = ["AB0000", "001000", "003000", "00FF00", "0000F3", "004000"];
        assert_eq!(headers.map(from_zero), [Some(1), Some(1), Some(36), Some(1), Some(25), None]);
        assert!(Tlsh::parse("TNULL").is_none());
    }
}
