//! How an output differs from the one that is expected.

use std::fmt::Write;

/// The lines that are shown before the first difference.
const CONTEXT: usize = 2;

/// The most lines that are shown of each side.
const MOST_LINES: usize = 8;

/// The most bytes that are shown of a line.
const WIDEST: usize = 120;

/// The lines from the first that differs to the last, or `None` if the outputs are the same. An
/// expected file may have been saved with a byte order mark or with CRLF.
pub fn difference(stream: &str, expected: &[u8], found: &[u8]) -> Option<String> {
    if expected == found {
        return None;
    }
    let lines = |text| -> Vec<&[u8]> { <[u8]>::split_inclusive(text, |&byte| byte == b'\n').collect() };
    let mut expected = expected.trim_prefix("\u{feff}".as_bytes()).to_vec();
    if !found.contains(&b'\r') {
        let bare = |line: &[u8]| line.strip_suffix(b"\r\n").map_or(line.to_vec(), |text| [text, b"\n"].concat());
        expected = expected.split_inclusive(|&byte| byte == b'\n').flat_map(bare).collect();
    }
    let (expected, found) = (lines(&expected), lines(found));
    if expected == found {
        return None;
    }
    let first = expected.iter().zip(&found).take_while(|(a, b)| a == b).count();
    let same_at_end =
        expected[first..].iter().rev().zip(found[first..].iter().rev()).take_while(|(a, b)| a == b).count();
    // A long line is shown from a little before the first byte that differs.
    let pair = expected.get(first).zip(found.get(first));
    let column = pair.map_or(0, |(a, b)| a.iter().zip(*b).take_while(|(a, b)| a == b).count());
    let skipped = if column < WIDEST { 0 } else { column - WIDEST / 2 };

    let mut text = format!("{stream} differs at line {} (- expected, + found)\n", first + 1);
    (first.saturating_sub(CONTEXT)..first).for_each(|index| show(&mut text, ' ', index, expected[index], 0));
    for (sign, lines) in [('-', &expected), ('+', &found)] {
        let differing = first..lines.len() - same_at_end;
        for index in differing.clone().take(MOST_LINES) {
            show(&mut text, sign, index, lines[index], if index == first { skipped } else { 0 });
        }
        if differing.len() > MOST_LINES {
            _ = writeln!(text, "{sign}       … {} more lines", differing.len() - MOST_LINES);
        }
    }
    Some(text)
}

/// Adds a line, with what cannot be seen spelt out.
fn show(text: &mut String, sign: char, index: usize, line: &[u8], skipped: usize) {
    let (line, note) = line.strip_suffix(b"\n").map_or((line, "  (no newline)"), |line| (line, ""));
    let part = &line[skipped.min(line.len())..line.len().min(skipped + WIDEST)];
    _ = write!(text, "{sign} {:4}  {}", index + 1, if skipped > 0 { "…" } else { "" });
    let words = part.trim_ascii_end();
    for chunk in words.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() { text.extend(character.escape_debug()) } else { text.push(character) }
        }
        _ = write!(text, "{}", chunk.invalid().escape_ascii());
    }
    text.push_str(&part[words.len()..].escape_ascii().to_string().replace(' ', "·"));
    _ = writeln!(text, "{}{note}", if skipped + WIDEST < line.len() { "…" } else { "" });
}
