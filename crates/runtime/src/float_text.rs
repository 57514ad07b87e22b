//! Floats as C prints them.

/// What `printf("%.*g", digits, number)` gives, with any NaN as `nan`.
pub fn general(number: f64, digits: usize) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = format!("{number:.*e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    match exponent.parse::<i32>().unwrap_or(0) {
        exponent if (-4..digits as i32).contains(&exponent) => {
            trim(&format!("{number:.*}", (digits as i32 - 1 - exponent) as usize))
        }
        exponent => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    use super::general;

    #[test]
    fn agrees_with_printf() {
        let cases = [
            (2.0, "2"),
            (-0.0, "-0"),
            (1.0 / 3.0, "0.333333333333"),
            (100.0, "100"),
            (0.0001, "0.0001"),
            (0.000015, "1.5e-05"),
            (999_999_999_999.5, "1e+12"),
            (f64::MAX, "1.79769313486e+308"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN, "nan"),
        ];
        for (number, text) in cases {
            assert_eq!(general(number, 12), text);
        }
    }
}
