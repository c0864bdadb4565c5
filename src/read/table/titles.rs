//! The roles that a header's titles stand for, where one title depends on the others.

use super::rotated::CORNERS;
use crate::read::columns::{has_upright_box, plain, role};

/// These may hold a mask's outline, so they are corners only in a table with no other box.
const OUTLINES: [&str; 5] = ["poly", "polygon", "points", "quad", "vertices"];
/// These have other meanings, so they are angles only beside a width and a height.
const LOOSE_ANGLES: &str = "r a phi φ tilt direction bboxr bboxa boxr boxa";
/// So is a title with one of these words, unless another of its words says that something else is turned.
const ANGLE_WORDS: &str = "angle angles ang theta θ rotation rot orientation orient heading yaw";
const OTHER_SUBJECTS: &str = "sun solar view viewing look nadir incidence camera cam sensor gimbal drone uav \
     flight image img exif photo page head face wind error err diff loss score conf";
/// The rank of a title that could mean something else. It is after every name that has one meaning.
pub const LOOSE: usize = 1000;

/// What may stand before the numbers of corners, as in corner_x1 or corner1_x.
const CORNER_PREFIXES: [&str; 5] = ["corner", "corners", "obb", "rbox", "quad"];
const CORNER_PLACES: [&str; 4] = ["tl", "tr", "br", "bl"];

fn may_be_angle(title: &str, name: &str) -> bool {
    let mut spaced = String::new();
    for letter in title.chars() {
        spaced.extend((letter.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
    }
    let words = spaced.to_lowercase();
    let has = |known: &str| words.split(' ').any(|word| known.split(' ').any(|known| known == word));
    LOOSE_ANGLES.split(' ').any(|known| known == name) || (has(ANGLE_WORDS) && !has(OTHER_SUBJECTS))
}

/// The names of four corners' x and y, where a header has all eight, and they are not x1 to y4.
fn other_corners(has: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let all = |spell: &dyn Fn(usize, char) -> String| {
        let names = (0..8).map(|at| Some(spell(at / 2, ['x', 'y'][at % 2])).filter(|name| has(name)));
        names.collect::<Option<Vec<_>>>()
    };
    let numbered = |prefix: &str, first: usize| {
        all(&|corner, axis| format!("{prefix}{axis}{}", first + corner))
            .or_else(|| all(&|corner, axis| format!("{prefix}{}{axis}", first + corner)))
    };
    CORNER_PREFIXES
        .into_iter()
        .find_map(|prefix| numbered(prefix, 0).or_else(|| numbered(prefix, 1)))
        .or_else(|| all(&|corner, axis| format!("{axis}{}", CORNER_PLACES[corner])))
        .or_else(|| all(&|corner, axis| format!("{}{axis}", CORNER_PLACES[corner])))
}

/// Each title's role, and its rank among that role's names. `typed` are the roles that the user gave.
pub fn familiar(titles: &[String], typed: &[Option<&'static str>]) -> Vec<Option<(&'static str, usize)>> {
    let names: Vec<_> = titles.iter().map(|title| plain(title)).collect();
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let counts_from_zero = has("x0") && has("x3");
    // Whoever picks two corners and no more means an upright box.
    let is_typed = |role: &&str| typed.contains(&Some(role));
    let is_upright = CORNERS[..4].iter().all(is_typed) && !CORNERS[4..].iter().any(is_typed);
    let corners = (!is_upright && !has("x3")).then(|| other_corners(has)).flatten();
    let by_name = |name: &String| match (name.as_bytes(), &corners) {
        (_, Some(corners)) => match corners.iter().position(|corner| corner == name) {
            Some(at) => Some((CORNERS[at], 0)),
            None => role(name).filter(|found| !CORNERS.contains(&found.0)),
        },
        ([axis @ (b'x' | b'y'), digit @ b'0'..=b'4'], _) if counts_from_zero => {
            Some((*CORNERS.get(usize::from(2 * (digit - b'0') + (axis - b'x')))?, 0))
        }
        _ => role(name),
    };
    let fits = |found: &(&str, usize)| !(is_upright && CORNERS[4..].contains(&found.0));
    let mut roles: Vec<_> = names.iter().map(|name| by_name(name).filter(fits)).collect();

    let held: Vec<_> =
        roles.iter().map(|found| Some(found.as_ref()?.0)).chain(typed.iter().copied()).collect();
    let is_boxed = held.contains(&Some("box")) || has_upright_box(&held);
    let holds = |role| held.contains(&Some(role));
    let is_sized = (holds("w") || holds("box")) && (holds("cx") || !holds("x2"));
    for ((found, name), title) in roles.iter_mut().zip(&names).zip(titles) {
        let outline = OUTLINES.iter().position(|known| known == name).filter(|_| !is_boxed);
        let is_in_series = (name == "r" && has("g")) || (name == "a" && has("b"));
        let is_angle = is_sized && !is_in_series && may_be_angle(title, name);
        *found =
            found.or(outline.map(|rank| ("corners", LOOSE + rank))).or(is_angle.then_some(("angle", LOOSE)));
    }
    roles
}
