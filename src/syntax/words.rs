//! Measures ordinary names and decimal numbers, 16 bytes at a time.
//!
//! The lexer defines the tokens, and takes every one that this does not. It needs a jump for each
//! byte, and a C++ name has a hundred.

use wide::u8x16;

use super::lexer::Token;

const WIDTH: usize = 16;

/// The length of what may be a name such as `%rd12` at the start of `rest`, and the byte after it.
/// It is one if that byte can end a name.
#[inline(always)]
pub(super) fn register(rest: &[u8]) -> Option<(usize, u8)> {
    let [b'%', window @ ..] = rest.first_chunk::<{ 1 + WIDTH }>()? else { return None };
    let bytes = u8x16::from_array(*window);
    let usual = within(bytes, b'a', b'z') | within(bytes, b'0', b'9');
    let length = usual.to_bitmask().trailing_ones() as usize;
    (length > 0).then_some((1 + length, *window.get(length)?))
}

/// The token at the start of `rest` and its length, if it is a plain word or number.
#[inline(always)]
pub(super) fn word(rest: &[u8]) -> Option<(Token, usize)> {
    let window = rest.first_chunk::<{ 2 * WIDTH }>()?;
    let (low, high) = (window.first_chunk()?, window.last_chunk()?);
    let (mut names, mut dots) = (name_bytes(low), equal_bytes(low, b'.'));
    if names | dots == u32::from(u16::MAX) {
        names |= name_bytes(high) << WIDTH;
        dots |= equal_bytes(high, b'.') << WIDTH;
    }
    let length = (names | dots).trailing_ones() as usize;
    let dots = dots & !u32::MAX.unbounded_shl(length as u32);
    match window[0] {
        b'a'..=b'z' | b'A'..=b'Z' => {}
        b'_' | b'$' if names & 2 != 0 => {}
        first @ b'0'..=b'9' => {
            let digits = within(u8x16::from_array(*low), b'0', b'9').to_bitmask().trailing_ones();
            let is_decimal = digits as usize == length && (first != b'0' || length == 1);
            return is_decimal.then_some((Token::Integer, length));
        }
        _ => return None,
    }
    match window.get(length) {
        None if dots == 0 => long_name(rest).map(|length| (Token::Name, length)),
        Some(_) if dots == 0 => {
            let word = &window[..length];
            let is_keyword = matches!(word, b"WARP_SZ" | b"function_name" | b"inlined_at");
            (!is_keyword).then_some((Token::Name, length))
        }
        None | Some(b':') => None,
        Some(_) => (dots << 1 & !names == 0).then_some((Token::DottedName, length)),
    }
}

fn long_name(rest: &[u8]) -> Option<usize> {
    let (windows, _) = rest.as_chunks::<WIDTH>();
    let length = windows.iter().enumerate().find_map(|(index, window)| {
        let run = name_bytes(window).trailing_ones() as usize;
        (run < WIDTH).then_some(index * WIDTH + run)
    })?;
    (rest[length] != b'.').then_some(length)
}

/// One bit for each letter, digit, `_` and `$`.
#[inline(always)]
fn name_bytes(window: &[u8; WIDTH]) -> u32 {
    let bytes = u8x16::from_array(*window);
    let letters = within(bytes | u8x16::splat(0x20), b'a', b'z');
    let marks = bytes.simd_eq(u8x16::splat(b'_')) | bytes.simd_eq(u8x16::splat(b'$'));
    (letters | within(bytes, b'0', b'9') | marks).to_bitmask()
}

#[inline(always)]
fn equal_bytes(window: &[u8; WIDTH], wanted: u8) -> u32 {
    u8x16::from_array(*window).simd_eq(u8x16::splat(wanted)).to_bitmask()
}

#[inline(always)]
fn within(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    let offsets = bytes - u8x16::splat(first);
    offsets.min(u8x16::splat(last - first)).simd_eq(offsets)
}
