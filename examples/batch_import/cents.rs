//! Amounts of money as people type them, read exactly: `12.50`, `-12,5`, `1,234.50`, `1.234,50`.

use serde::{Deserialize, Deserializer, de::Error};

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    let text = <&str>::deserialize(deserializer)?;
    parse(text.trim()).ok_or_else(|| {
        D::Error::custom(format!("the balance {text:?} is not an amount, or could mean two; write it as `1234.50`, with at most two decimals"))
    })
}

fn parse(text: &str) -> Option<i64> {
    let (sign, digits) = text
        .strip_prefix(['-', '−'])
        .map_or((1, text.strip_prefix('+').unwrap_or(text)), |digits| (-1, digits));
    let (whole, fraction, point) = match digits.rfind(['.', ',']) {
        Some(point) => (&digits[..point], &digits[point + 1..], &digits[point..=point]),
        None => (digits, "", "."),
    };
    // `1,234` is a thousand and more in one country, and just over one in another.
    if fraction.len() > 2 || whole.contains(point) || whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut groups = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    if groups.clone().any(|group| group.len() != 3 || !(1..=3).contains(&first.len())) {
        return None;
    }
    let mut all =
        [first].into_iter().chain(groups).chain([fraction, &"00"[fraction.len()..]]).flat_map(str::chars);
    all.try_fold(0i64, |cents, digit| {
        cents.checked_mul(10)?.checked_add(sign * i64::from(digit.to_digit(10)?))
    })
}
