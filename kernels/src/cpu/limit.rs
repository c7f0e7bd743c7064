//! The processor's arithmetic limit, which benchmarks are held against.

use std::hint::black_box;

use pulp::Simd;

use super::{
    Cpu,
    multiplier::{Multiplier, WithMultiplier},
};

/// Independent sums: enough to hide the instruction's latency, and few enough for sixteen registers.
const SUMS: usize = 14;

impl Cpu {
    /// Does nothing but multiply and add in registers, and returns the number of floating-point operations.
    pub fn spin(&self, rounds: usize) -> f64 {
        self.multiply(Spin(rounds))
    }
}

struct Spin(usize);

impl WithMultiplier for Spin {
    type Output = f64;

    #[inline(always)]
    fn run<M: Multiplier>(self, multiplier: M) -> f64 {
        let factor = black_box(multiplier.simd().splat_f32s(1e-3));
        let mut sums = black_box([factor; SUMS]);
        for _ in 0..self.0 {
            for sum in &mut sums {
                *sum = multiplier.multiply_add(factor, factor, *sum);
            }
        }
        black_box(sums);
        (self.0 * SUMS * M::Simd::F32_LANES * M::PRECISION.terms_per_word() * 2) as f64
    }
}
