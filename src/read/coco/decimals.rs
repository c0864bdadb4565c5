//! Converts a vector of decimals at once, each from its own place in the text.

use fearless_simd::prelude::*;

use super::lists::{before_first, eight_digits, float};
use super::window::View;

/// What [`read`] found at each place.
pub struct Decimals<S: Simd> {
    pub values: S::f64s,
    pub lengths: S::u64s,
    /// A bit for each place whose value and length hold.
    pub sure: u64,
}

/// Eight bytes from each place.
struct Words<S: Simd> {
    text: S::u8s,
    /// Digits are turned into their values.
    digits: S::u8s,
}

impl<S: Simd> Words<S> {
    #[inline(always)]
    fn load(simd: S, view: &View, places: &[u16], offset: usize) -> Self {
        let word = |lane: usize| {
            let word = view[usize::from(places[lane]) + offset..].first_chunk();
            u64::from_le_bytes(word.copied().unwrap_or_default())
        };
        let text: S::u8s = S::u64s::from_fn(simd, word).bitcast();
        Self { text, digits: text ^ b'0' }
    }

    #[inline(always)]
    fn others(&self) -> S::mask8s {
        self.digits.simd_gt(9)
    }

    /// Not zero if the number ends after the bytes that are `inside`, and has no exponent.
    #[inline(always)]
    fn end(&self, inside: S::u64s) -> S::u64s {
        (inside + 1) & !bits::<S>((self.text | 0x20).simd_eq(b'e'))
    }

    /// The digits that continue a number whose bytes so far were all `inside`, as an integer of eight digits.
    /// Also returns which bytes they are, and [`Self::end`].
    #[inline(always)]
    fn continuing(&self, inside: S::u64s) -> (S::f64s, S::u64s, S::u64s) {
        let is_open = inside.simd_eq(u64::MAX).to_vector().bitcast::<S::u64s>();
        let inside = before_first::<S>(self.others()) & is_open;
        let integer = eight_digits::<S>(self.digits.bitcast::<S::u64s>() & inside);
        (float::<S>(integer), inside, self.end(inside) & is_open)
    }
}

#[inline(always)]
fn bits<S: Simd>(marks: S::mask8s) -> S::u64s {
    marks.to_vector().bitcast()
}

/// Reads the JSON number at each of `places`, correctly rounded. It is sure only of those with
/// no sign or exponent, at most six digits before any point, and at most 23 characters.
#[inline(always)]
pub fn read<S: Simd>(simd: S, view: &View, places: &[u16]) -> Decimals<S> {
    let places = &places[..S::u64s::LEN];
    let head = Words::load(simd, view, places, 0);
    let whole = before_first::<S>(head.others());
    let point = (whole << 8 | 0xff) & bits::<S>(head.text.simd_eq(b'.'));
    let others = bits::<S>(head.others()) & !point;
    let inside = (others - 1) & !others;
    let digits = head.digits.bitcast::<S::u64s>() & inside;
    let is_json = (whole - 1).simd_lt(1 << 48)
        & (point << 8 & !inside).simd_eq(0)
        & ((digits & 0xff).simd_ne(0) | whole.simd_eq(0xff));

    // Without its point, and filled up with zeros, the head is an integer of eight digits.
    let integer = float::<S>(eight_digits::<S>(digits & whole | digits >> 8 & !whole));
    let power = float::<S>(eight_digits::<S>((whole ^ whole >> 8) & 0x0101_0101_0101_0101));
    if inside.simd_eq(u64::MAX).all_false() {
        // Both the integer and the power of ten are exact, so there is one rounding.
        let sure = (is_json & head.end(inside).simd_ne(0)).to_bitmask();
        return Decimals { values: integer / power, lengths: inside.count_ones() >> 3, sure };
    }

    let (middle, in_middle, middle_end) = Words::load(simd, view, places, 8).continuing(inside);
    let (tail, in_tail, tail_end) = Words::load(simd, view, places, 16).continuing(in_middle);
    let (values, is_rounded) = quotient::<S>(integer * 1e7 + middle, tail * 1e-8, power * 1e7);
    let ends = (head.end(inside) | middle_end | tail_end).simd_ne(0);
    let lengths = (inside.count_ones() + in_middle.count_ones() + in_tail.count_ones()) >> 3;
    Decimals { values, lengths, sure: (is_json & ends & is_rounded).to_bitmask() }
}

/// `(integer + fraction) / power`, and whether that is certain to be correctly rounded. The integer is exact,
/// the fraction has been rounded twice, and the power of ten is at most 10¹⁴.
#[inline(always)]
fn quotient<S: Simd>(integer: S::f64s, fraction: S::f64s, power: S::f64s) -> (S::f64s, S::mask64s) {
    let inverse = S::f64s::splat(power.token(), 1.0) / power;
    // The power has at most 33 significant bits and this has 20, so their product and the rest are exact.
    let rough = S::f64s::from_bits((integer * inverse).to_bits() & (u64::MAX << 33));
    let rest = integer - rough * power;
    // The remaining steps round six times in all, and this allows for sixteen.
    let margin = (rest.abs() + fraction) * (8.0 * f64::EPSILON);
    let low = rough + (rest + fraction - margin) * inverse;
    let high = rough + (rest + fraction + margin) * inverse;
    (low, low.simd_eq(high))
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use jiter::Jiter;

    use super::super::number::tests::{each_long_decimal, each_text};
    use super::*;
    use crate::base::vectors::levels;

    /// Reads a text beside a short number, and beside a long one. Returns whether both readings were sure.
    fn taken(level: Level, view: &mut View, text: &[u8]) -> bool {
        let bytes = [b"1.5,0.123456789,", text, &[b','; 24]].concat();
        view[..bytes.len()].copy_from_slice(&bytes);
        [0, 4].map(|other| {
            let mut places = [other; 8];
            places[1] = 16;
            let found = dispatch!(level, simd => {
                let Decimals { values, lengths, sure } = read(simd, view, &places);
                (sure & 2 != 0).then_some((values[1].to_bits(), lengths[1] as usize))
            });
            let mut parser = Jiter::new(&bytes[16..]);
            let theirs = parser.next_float().ok().map(|value| (value.to_bits(), parser.current_index()));
            assert!(found.is_none() || found == theirs, "{}", text.escape_ascii());
            found.is_some()
        }) == [true; 2]
    }

    #[test]
    fn only_valid_numbers_are_taken() {
        let view = &mut [0; _];
        for before in ["", "1234", "12.456", "0.000000000000", "123.5678901234567890"] {
            let mut count = 0;
            each_text(b"07.-eE/:", 4, before, "", |text| {
                count += usize::from(taken(Level::new(), view, text))
            });
            assert!(count > 500, "{before}");
        }
        for level in levels() {
            let good = ["0", "0.0", "999999", "123456.7", "1234.567", "0.00010000000474974513", "0.00000000"];
            assert_eq!(good.map(|text| taken(level, view, text.as_bytes())), [true; 7]);
            let others = ["", "-1", "01", "1.", ".5", "1234567", "1e5", "1.23456e5", "1.2345678901234e5"];
            assert_eq!(others.map(|text| taken(level, view, text.as_bytes())), [false; 9]);
        }
    }

    #[test]
    fn long_decimals_are_rounded_as_the_library_rounds_them() {
        let view = &mut [0; _];
        for level in levels() {
            let mut count = 0;
            each_long_decimal(|text| count += usize::from(taken(level, view, text.as_bytes())));
            assert!(count > 30_000, "{count}");
        }
    }
}
