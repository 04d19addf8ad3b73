//! Numbers as people write them.

use alloc::string::String;

use serde::{Deserialize, Serialize};

/// What separates a number's whole part from its fraction. The other mark may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl DecimalMark {
    /// The finite number that `text` spells, which may have a currency or a percent sign.
    pub(super) fn parse(self, text: &str) -> Option<f64> {
        let plain = (self == Self::Point || !text.contains('.')).then(|| text.parse().ok());
        plain.flatten().or_else(|| self.parse_dressed(text)).filter(|value| value.is_finite())
    }

    fn parse_dressed(self, text: &str) -> Option<f64> {
        let (decimal, group) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        // Each column is tried with both marks, so the wrong one has to fail quickly.
        let is_fraction =
            |end: &str| end.len() != 3 && end.bytes().all(|byte| byte.is_ascii_digit());
        if text.rsplit_once(group).is_some_and(|(_, end)| is_fraction(end))
            || !text.contains(char::is_numeric)
        {
            return None;
        }
        let text: String = text.chars().map(narrow).collect();
        let (text, divisor) = text.strip_suffix('%').map_or((&*text, 1.0), |rest| (rest, 100.0));
        let dress = ['$', '€', '£', '¥', '₹', ' '];
        let text = text.trim_matches(dress);
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
        let digits = digits.trim_start_matches(dress);
        let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));

        let groups = || whole.split([group, ' ', '\'', '’']);
        let grouped_well = groups().enumerate().all(|(index, part)| match index {
            0 => (1..=3).contains(&part.len()) && !part.starts_with('0'),
            _ => part.len() == 3 && part.bytes().all(|byte| byte.is_ascii_digit()),
        });
        if groups().count() > 1 && !grouped_well {
            return None;
        }
        let point = if fraction.is_empty() { "" } else { "." };
        let plain: String = [sign].into_iter().chain(groups()).chain([point, fraction]).collect();
        plain.parse::<f64>().ok().map(|value| value / divisor)
    }

    /// The mark of most texts that are numbers with one mark only, if there are any.
    pub(super) fn shown_by<'a>(texts: impl Iterator<Item = &'a str>) -> Option<Self> {
        let votes = texts
            .filter(|text| text.contains(['.', ',']))
            .map(|text| [Self::Point, Self::Comma].map(|mark| mark.parse(text).is_some()));
        super::typing::majority(votes, [Self::Point, Self::Comma])
    }
}

/// The ASCII form of a space, a minus or a full-width sign. NFKC would also turn 10² into 102.
fn narrow(sign: char) -> char {
    match sign {
        '−' => '-',
        '！'..='～' => char::from((u32::from(sign) - u32::from('！')) as u8 + b'!'),
        _ if sign.is_whitespace() => ' ',
        _ => sign,
    }
}

/// The unit that follows the number in most of `texts`, such as the `mm` of `39.1 mm`.
pub(super) fn shared_unit<'a>(texts: &[&'a str]) -> Option<&'a str> {
    let unit_of = |text: &'a str| {
        let (number, unit) =
            text.split_at(text.find(|sign: char| sign.is_alphabetic() || sign == '°')?);
        (!is_number(text) && is_number(number.trim_end())).then_some(unit)
    };
    let unit = texts.iter().take(10).copied().find_map(unit_of)?;
    (2 * texts.iter().filter(|text| unit_of(text) == Some(unit)).count() > texts.len())
        .then_some(unit)
}

/// The number in `text`, which may end in `unit`.
pub(super) fn without_unit<'a>(text: &'a str, unit: Option<&str>) -> &'a str {
    unit.and_then(|unit| text.strip_suffix(unit)).map_or(text, str::trim_end)
}

/// Whether `text` is a number with either mark.
pub(super) fn is_number(text: &str) -> bool {
    DecimalMark::Point.parse(text).or_else(|| DecimalMark::Comma.parse(text)).is_some()
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point};

    #[test]
    fn each_mark_reads_its_own_forms_and_no_others() {
        for (text, point, comma) in [
            ("-12", Some(-12.0), Some(-12.0)),
            ("1.5e3", Some(1500.0), None),
            ("1,5E3", None, Some(1500.0)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("1.234", Some(1.234), Some(1234.0)),
            ("0.234", Some(0.234), None),
            ("1.234.567,5", None, Some(1_234_567.5)),
            ("1\u{a0}234,5 €", None, Some(1234.5)),
            ("-$1,234.50", Some(-1234.5), None),
            ("−１２", Some(-12.0), Some(-12.0)),
            ("12.5%", Some(0.125), None),
            ("1,2,3", None, None),
            ("12 34", None, None),
            ("10²", None, None),
            ("10⁴", None, None),
            ("inf", None, None),
            ("1e999", None, None),
            ("about 3", None, None),
        ] {
            assert_eq!((Point.parse(text), Comma.parse(text)), (point, comma), "{text}");
        }
    }
}
