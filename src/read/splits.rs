//! How people spell the splits of a dataset.

/// The spellings of each split, the usual one first.
pub const SPELLINGS: [&[&str]; 4] = [
    &["train", "training"],
    &["val", "valid", "validation", "validate"],
    &["test", "testing"],
    &["trainval"],
];

/// Whether two names stand for one split.
pub fn same(a: &str, b: &str) -> bool {
    let among = |names: &[&str], name: &str| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    a.eq_ignore_ascii_case(b) || SPELLINGS.iter().any(|names| among(names, a) && among(names, b))
}

/// Whether a value in a column of splits names one. Folds and camera groups may share such a column's title,
/// and are meant to be scored together.
pub fn is_split(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| word == "dev" || SPELLINGS.iter().any(|names| names.contains(&word)))
}
