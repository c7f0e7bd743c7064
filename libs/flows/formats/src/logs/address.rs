//! IP addresses as text.

use std::net::{IpAddr, Ipv4Addr};

use super::Problem;

#[inline]
pub fn address(text: &[u8]) -> Result<IpAddr, Problem> {
    let any_form = || Some(str::from_utf8(text).ok()?.trim().parse::<IpAddr>().ok()?.to_canonical());
    dotted(text).map(IpAddr::V4).or_else(any_form).ok_or_else(|| Problem::invalid(text, "an IP address"))
}

/// Takes what the standard parser takes, in a third of its time.
#[inline]
fn dotted(mut text: &[u8]) -> Option<Ipv4Addr> {
    let mut bits = 0;
    for index in 0..4 {
        let digit = |byte: &u8| u32::from(byte - b'0');
        let octet;
        (octet, text) = match if index == 0 { text } else { text.strip_prefix(b".")? } {
            [a @ b'1'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', rest @ ..] => {
                (100 * digit(a) + 10 * digit(b) + digit(c), rest)
            }
            [a @ b'1'..=b'9', b @ b'0'..=b'9', rest @ ..] => (10 * digit(a) + digit(b), rest),
            [a @ b'0'..=b'9', rest @ ..] => (digit(a), rest),
            _ => return None,
        };
        bits = bits << 8 | u32::from(u8::try_from(octet).ok()?);
    }
    text.is_empty().then(|| Ipv4Addr::from_bits(bits))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quick_parser_of_addresses_agrees_with_the_standard_one() {
        let (mut random, parts) =
            (fastrand::Rng::with_seed(1), ["0", "7", "10", "99", "255", "1", "256", "01", "", "1000", "1x"]);
        for _ in 0..20_000 {
            let text = Vec::from_iter((0..random.usize(3..6)).map(|_| random.choice(parts).unwrap())).join(".");
            assert_eq!(super::dotted(text.as_bytes()), text.parse().ok(), "{text}");
        }
    }
}
