//! A classifier's saved text. Plain lines must come out as the standard library reads them, and a file that
//! is written twice over must be refused.

#![no_main]

use std::path::Path;

use boxscore::classifier::saved::lines;

fn read(bytes: &[u8]) -> Option<(Vec<String>, f64)> {
    let mut names = Vec::new();
    let sum = lines::read(Path::new(""), bytes, |name| names.push(name.into())).ok()?;
    Some((names, sum))
}

/// Every line has a probability, a space and a new name that starts and ends with a letter, best first.
fn plain(text: &str) -> Option<(Vec<String>, f64)> {
    let (mut names, mut sum, mut least) = (Vec::<String>::new(), 0.0, 1.0);
    for line in text.strip_suffix('\n')?.split('\n') {
        let (probability, name) = line.split_once(' ')?;
        least = probability.parse().ok().filter(|value| (0.0..=least).contains(value))?;
        let worded = name.starts_with(char::is_alphabetic) && name.ends_with(char::is_alphabetic);
        // "inf" and "nan" are numbers too.
        let numbers = name.split(' ').filter(|word| word.parse::<f64>().is_ok()).count();
        if !worded || numbers > 3 || name.contains(char::is_control) || names.iter().any(|seen| seen == name)
        {
            return None;
        }
        names.push(name.into());
        sum += least;
    }
    Some((names, sum))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let found = read(bytes);
    if let Some((names, sum)) = &found {
        assert!(!names.is_empty() && (0.0..=names.len() as f64).contains(sum));
        assert!(names.iter().all(|name| !name.is_empty() && name.trim() == name));
    }
    if let Ok(text) = std::str::from_utf8(bytes) {
        assert!(plain(text).is_none_or(|expected| found == Some(expected)), "{found:?}");
        assert_eq!(read(format!("{text}\n{}", text.trim_start_matches('\u{feff}')).as_bytes()), None);
    }
});
