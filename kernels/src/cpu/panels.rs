use half::bf16;

use super::precision::Precision;

const CACHE_LINE: usize = 64;

/// Weights cut into panels of `width` columns, padded with zeros. Each panel is contiguous and starts a cache line.
#[derive(Debug)]
pub(super) struct Panels {
    words: Vec<f32>,
    start: usize,
    pub width: usize,
    /// Rows of words.
    pub depth: usize,
}

impl Panels {
    pub fn new(weights: &[f32], columns: usize, precision: Precision, width: usize) -> Self {
        let terms = precision.terms_per_word();
        let depth = weights.chunks_exact(columns).len().div_ceil(terms);
        let mut words = vec![0.0_f32; columns.next_multiple_of(width) * depth + CACHE_LINE / size_of::<f32>()];
        let start = words.as_ptr().align_offset(CACHE_LINE);
        for (row, values) in weights.chunks_exact(columns).enumerate() {
            for (panel, values) in values.chunks(width).enumerate() {
                let slots = &mut words[start + (panel * depth + row / terms) * width..][..values.len()];
                match precision {
                    Precision::F32 => slots.copy_from_slice(values),
                    Precision::Bf16 => slots.iter_mut().zip(values).for_each(|(slot, &value)| {
                        let half = u32::from(bf16::from_f32(value).to_bits()) << (16 * (row % 2));
                        *slot = f32::from_bits(slot.to_bits() | half);
                    }),
                }
            }
        }
        Self { words, start, width, depth }
    }

    pub fn panel(&self, index: usize) -> &[f32] {
        &self.words[self.start + index * self.depth * self.width..][..self.depth * self.width]
    }
}
