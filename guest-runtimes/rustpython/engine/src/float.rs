//! The decimal digits of ordinary floats. `None` leaves the others to RustPython.

/// As `repr` has it.
pub fn shortest(float: f64, buffer: &mut ryu::Buffer) -> Option<&str> {
    // Beyond this range the two spell exponents differently.
    (1e-4..1e16).contains(&float.abs()).then(|| buffer.format_finite(float))
}

/// `abs(float) * 10**places`, computed exactly and then rounded half to even.
pub fn scaled(float: f64, places: u32) -> Option<u64> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    const WHOLE_EXPONENT: u64 = 1023 + FRACTION_BITS as u64;
    let (bits, scale) = (float.abs().to_bits(), 10_u64.checked_pow(places)?);
    let shift = WHOLE_EXPONENT.checked_sub(bits >> FRACTION_BITS).filter(|shift| *shift > 0)?;
    if shift >= u64::from(u128::BITS) {
        return Some(0);
    }
    let mantissa = bits & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    let exact = u128::from(mantissa) * u128::from(scale);
    let (whole, rest, half) = (exact >> shift, exact & ((1 << shift) - 1), 1 << (shift - 1));
    (whole + u128::from(rest > half || rest == half && whole % 2 == 1)).try_into().ok()
}
