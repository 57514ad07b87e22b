//! Sizes and times on the command line.

use std::time::Duration;

pub fn size(text: &str) -> Result<u64, String> {
    let unit = |(letter, shift)| Some((text.strip_suffix([letter, char::to_ascii_lowercase(&letter)])?, shift));
    let (digits, shift) = [('K', 10), ('M', 20), ('G', 30)].into_iter().find_map(unit).unwrap_or((text, 0));
    Ok(digits.parse::<u64>().map_err(|error| error.to_string())?.saturating_mul(1 << shift))
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse::<f64>().map_err(|error| error.to_string())?;
    Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())
}
