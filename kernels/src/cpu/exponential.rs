/// `eˣ` for `x ≤ 0`, to a few parts in a million. Unlike the C library's, it vectorises.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Adding 1.5·2²³ rounds to an integer, and leaves that integer in the low bits.
    const ROUND: f32 = 12_582_912.0;
    // The floor keeps products with the result from being subnormal, which some processors take very long over.
    let x = super::greater(x, -50.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let r = x - (shifted - ROUND) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}
