//! The roles that a header's titles stand for, where one title depends on the others.

use super::rotated::CORNERS;
use crate::read::columns::{has_upright_box, plain, role};

/// These may hold a mask's outline, so they are corners only in a table with no other box.
const OUTLINES: [&str; 5] = ["poly", "polygon", "points", "quad", "vertices"];
/// These have other meanings, so they are angles only beside a width and a height.
const LOOSE_ANGLES: [&str; 7] = ["r", "orientation", "heading", "yaw", "phi", "tilt", "direction"];

/// Each title's role, and its rank among that role's names. `typed` are the roles that the user gave.
pub fn familiar(titles: &[String], typed: &[Option<&'static str>]) -> Vec<Option<(&'static str, usize)>> {
    let names: Vec<_> = titles.iter().map(|title| plain(title)).collect();
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let counts_from_zero = has("x0") && has("x3");
    // Whoever picks two corners and no more means an upright box.
    let is_typed = |role: &&str| typed.contains(&Some(role));
    let is_upright = CORNERS[..4].iter().all(is_typed) && !CORNERS[4..].iter().any(is_typed);
    let by_name = |name: &String| match name.as_bytes() {
        [axis @ (b'x' | b'y'), digit @ b'0'..=b'4'] if counts_from_zero => {
            Some((*CORNERS.get(usize::from(2 * (digit - b'0') + (axis - b'x')))?, 0))
        }
        _ => role(name),
    };
    let fits = |found: &(&str, usize)| !(is_upright && CORNERS[4..].contains(&found.0));
    let mut roles: Vec<_> = names.iter().map(|name| by_name(name).filter(fits)).collect();

    let held: Vec<_> =
        roles.iter().map(|found| Some(found.as_ref()?.0)).chain(typed.iter().copied()).collect();
    let is_boxed = held.contains(&Some("box")) || has_upright_box(&held);
    let is_sized = (held.contains(&Some("w")) || held.contains(&Some("box"))) && !held.contains(&Some("x2"));
    // They rank after every name that has one meaning.
    let among = |known: &[&str], name: &String| Some(100 + known.iter().position(|known| known == name)?);
    for (found, name) in roles.iter_mut().zip(&names) {
        let outline = among(&OUTLINES, name).filter(|_| !is_boxed);
        let is_red = name == "r" && has("g");
        let angle = among(&LOOSE_ANGLES, name).filter(|_| is_sized && !is_red);
        *found = found.or(outline.map(|rank| ("corners", rank))).or(angle.map(|rank| ("angle", rank)));
    }
    roles
}
