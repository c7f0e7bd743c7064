//! The logarithmic scales on which counts and volumes are compared.

/// The natural logarithm of a positive number, to about four digits. It is several times faster than the C library's,
/// and the same on every machine.
#[inline]
pub(crate) fn ln(x: f32) -> f32 {
    let bits = x.to_bits();
    let mantissa = f32::from_bits(bits & 0x007f_ffff | 0x3f80_0000);
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    ((bits >> 23) as f32 - 127.0) * std::f32::consts::LN_2 + t * (2.0 + t * t * (2.0 / 3.0 + t * t * 0.432))
}

/// A count or a span of time as a feature: about 1 at fifty.
#[inline]
pub(crate) fn count(x: f32) -> f32 {
    ln(1.0 + x) / 4.0
}

/// A volume as a feature: about 1 at a megabyte.
#[inline]
pub(crate) fn bytes(x: f32) -> f32 {
    ln(1.0 + x / 2500.0) / 6.0
}

/// How far `x` is above what is usual. Differences well below `unit` count for little.
#[inline]
pub(crate) fn excess(x: f32, usual: f32, unit: f32) -> f32 {
    ln((x + unit) / (usual + unit)).max(-3.0) / 3.0
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fast_logarithm_is_close() {
        for x in (-40..400).map(|n| 1.07_f32.powi(n)) {
            assert!((super::ln(x) - x.ln()).abs() < 2e-4, "{x}");
        }
    }
}
