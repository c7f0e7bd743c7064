/// Of the factors in a matrix product. Sums, and every other operation, are always `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    F32,
    /// Needs AVX-512 BF16.
    Bf16,
}

impl Precision {
    pub(super) fn terms_per_word(self) -> usize {
        match self {
            Self::F32 => 1,
            Self::Bf16 => 2,
        }
    }
}
