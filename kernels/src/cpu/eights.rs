//! Two steps of graph attention that the optimiser does badly by itself, and that portable SIMD has no words for.

use pulp::Simd;

pub(super) type Eight = [f32; 8];

#[derive(Clone, Copy)]
pub(super) struct Eights {
    #[cfg(target_arch = "x86_64")]
    avx2: Option<pulp::x86::V3>,
}

impl Eights {
    /// For code that is compiled for `S`.
    #[inline(always)]
    pub fn new<S: Simd>(_: S) -> Self {
        Self {
            #[cfg(target_arch = "x86_64")]
            avx2: pulp::x86::V3::try_new().filter(|_| !S::IS_SCALAR),
        }
    }

    /// The sum of each row. Neighbours are added first, whatever the instruction set.
    #[inline(always)]
    pub fn sums(self, rows: [Eight; 8]) -> Eight {
        #[cfg(target_arch = "x86_64")]
        if let Some(pulp::x86::V3 { avx, .. }) = self.avx2 {
            let [a, b, c, d, e, f, g, h] = bytemuck::cast(rows);
            let low = avx._mm256_hadd_ps(avx._mm256_hadd_ps(a, b), avx._mm256_hadd_ps(c, d));
            let high = avx._mm256_hadd_ps(avx._mm256_hadd_ps(e, f), avx._mm256_hadd_ps(g, h));
            let halves = (avx._mm256_permute2f128_ps::<0x20>(low, high), avx._mm256_permute2f128_ps::<0x31>(low, high));
            return bytemuck::cast(avx._mm256_add_ps(halves.0, halves.1));
        }
        rows.map(|[a, b, c, d, e, f, g, h]| ((a + b) + (c + d)) + ((e + f) + (g + h)))
    }

    /// Starts fetching what lies two pages on. The processor's own prefetcher stops at the end of each page.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub fn prefetch_beyond(self, row: &[f32]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(pulp::x86::V3 { sse, .. }) = self.avx2 {
            for line in row.chunks(16) {
                sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line.as_ptr().wrapping_byte_add(8192).cast());
            }
        }
    }
}
