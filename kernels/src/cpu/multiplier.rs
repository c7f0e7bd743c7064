//! The multiply-add instruction of each precision.
//!
//! Products are written over 32-bit words. In bf16 a word holds two neighbouring terms of a sum, so one loop serves both.

use std::borrow::Cow;

use pulp::{Simd, WithSimd};

use super::{Cpu, Matrix, Precision};

impl Precision {
    pub(super) fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Bf16 {
            return bf16::Bf16::new().is_some();
        }
        self == Self::F32
    }
}

pub(super) type Vector<M> = <<M as Multiplier>::Simd as Simd>::f32s;

pub(super) trait Multiplier: Copy {
    type Simd: Simd;
    const PRECISION: Precision;

    fn simd(self) -> Self::Simd;

    fn multiply_add(self, left: Vector<Self>, right: Vector<Self>, sum: Vector<Self>) -> Vector<Self>;

    /// The matrix as words, and the distance between its rows, which is at least the words in one.
    fn words(self, matrix: &Matrix) -> (Cow<'_, [f32]>, usize);
}

/// `run` must be inlined, to be compiled with the multiplier's instructions.
pub(super) trait WithMultiplier {
    type Output;

    fn run<M: Multiplier>(self, multiplier: M) -> Self::Output;
}

impl Cpu {
    pub(super) fn multiply<J: WithMultiplier>(&self, job: J) -> J::Output {
        #[cfg(target_arch = "x86_64")]
        if let (Precision::Bf16, Some(multiplier)) = (self.precision, bf16::Bf16::new()) {
            return multiplier.dispatch(job);
        }
        self.arch.dispatch(InF32(job))
    }
}

struct InF32<J>(J);

impl<J: WithMultiplier> WithSimd for InF32<J> {
    type Output = J::Output;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> J::Output {
        self.0.run(F32(simd))
    }
}

#[derive(Clone, Copy)]
struct F32<S>(S);

impl<S: Simd> Multiplier for F32<S> {
    type Simd = S;
    const PRECISION: Precision = Precision::F32;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn multiply_add(self, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
        self.0.mul_add_e_f32s(left, right, sum)
    }

    #[inline(always)]
    fn words(self, matrix: &Matrix) -> (Cow<'_, [f32]>, usize) {
        (matrix.values().into(), matrix.columns())
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "pulp does not wrap the bf16 instructions")]
mod bf16 {
    use std::{
        arch::x86_64::{_mm512_cvtne2ps_pbh, _mm512_dpbf16_ps},
        borrow::Cow,
    };

    use bytemuck::cast;
    use pulp::{Simd, f32x16, x86::V4};

    use super::{Matrix, Multiplier, Precision, WithMultiplier};

    /// Proof that the processor has the instructions.
    #[derive(Clone, Copy)]
    pub struct Bf16(V4);

    impl Bf16 {
        pub fn new() -> Option<Self> {
            V4::try_new().filter(|_| is_x86_feature_detected!("avx512bf16")).map(Self)
        }

        pub fn dispatch<J: WithMultiplier>(self, job: J) -> J::Output {
            #[target_feature(enable = "avx512bf16,avx512bw,avx512cd,avx512dq,avx512f,avx512vl")]
            fn run<J: WithMultiplier>(multiplier: Bf16, job: J) -> J::Output {
                job.run(multiplier)
            }
            // SAFETY: `self` exists.
            unsafe { run(self, job) }
        }

        #[inline(always)]
        fn round(self, [low, high]: [f32x16; 2]) -> f32x16 {
            // SAFETY: `self` exists, and any 512 bits are sixteen `f32`.
            unsafe { std::mem::transmute(_mm512_cvtne2ps_pbh(cast(high), cast(low))) }
        }
    }

    impl Multiplier for Bf16 {
        type Simd = V4;
        const PRECISION: Precision = Precision::Bf16;

        #[inline(always)]
        fn simd(self) -> V4 {
            self.0
        }

        #[inline(always)]
        fn multiply_add(self, left: f32x16, right: f32x16, sum: f32x16) -> f32x16 {
            let pairs = std::mem::transmute::<f32x16, std::arch::x86_64::__m512bh>;
            // SAFETY: `self` exists, and any 512 bits are thirty-two bf16.
            cast(unsafe { _mm512_dpbf16_ps(cast(sum), pairs(left), pairs(right)) })
        }

        #[inline(always)]
        fn words(self, matrix: &Matrix) -> (Cow<'_, [f32]>, usize) {
            let stride = matrix.columns().div_ceil(32) * 16;
            let mut words = Vec::with_capacity(matrix.rows().len() * stride);
            for row in matrix.rows() {
                let (whole, rest) = row.as_chunks::<32>();
                for &terms in whole {
                    words.extend(cast::<_, [f32; 16]>(self.round(cast(terms))));
                }
                if !rest.is_empty() {
                    let (low, high) = rest.split_at(rest.len().min(16));
                    let terms = [self.0.partial_load_f32s(low), self.0.partial_load_f32s(high)];
                    words.extend(cast::<_, [f32; 16]>(self.round(terms)));
                }
            }
            (words.into(), stride)
        }
    }
}
