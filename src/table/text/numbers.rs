//! Numbers as people write them.

use alloc::{borrow::Cow, string::String};

use serde::{Deserialize, Serialize};

const CURRENCY_SIGNS: &str = "$€£¥₹₩₽₺₪฿₫₱₦₴¢";
/// Other letters before a number make it a code, as in `SKU 123`.
const CURRENCY_CODES: &str = "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF \
    IDR ILS INR ISK JPY KES KRW LKR MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RMB RON RUB SAR SEK \
    SGD THB TRY TWD UAH USD VND ZAR Rs Rs. Rp RM kr kr. Fr. zł Kč";
/// What may follow a sum of money, as in `$1.5M`. Elsewhere these letters are units.
const MAGNITUDES: [(&str, f64); 7] = [
    ("k", 1e3),
    ("m", 1e6),
    ("mn", 1e6),
    ("million", 1e6),
    ("b", 1e9),
    ("bn", 1e9),
    ("billion", 1e9),
];
/// The longest unit, in bytes.
const MAX_UNIT: usize = 20;

/// What separates a number's whole part from its fraction. The other mark may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// A text that is a number with one decimal mark or with both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Numeral {
    /// Its value with a decimal point, and with a decimal comma. A per cent is a hundredth.
    pub values: [Option<f64>; 2],
    /// Whether it has a comma.
    pub has_comma: bool,
    pub is_percent: bool,
    /// Empty if there is none, like the unit.
    pub currency: String,
    pub unit: String,
}

impl Numeral {
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(value) = text.parse::<f64>()
            && text.contains(['e', 'E'])
        {
            return value.is_finite().then(|| Self {
                values: [Some(value), (!text.contains('.')).then_some(value)],
                ..Self::default()
            });
        }
        let text: Cow<'_, str> =
            if text.is_ascii() { text.into() } else { text.chars().map(narrow).collect() };
        let (before, digits, after) = split(&text)?;
        let mut numeral = Self { has_comma: digits.contains(','), ..Self::default() };
        let is_sign = |sign: char| "+-() ".contains(sign);
        let (prefix, suffix) = (before.trim_matches(is_sign), after.trim_matches(is_sign));
        let magnitude = MAGNITUDES
            .iter()
            .find(|(word, _)| !prefix.is_empty() && word.eq_ignore_ascii_case(suffix));
        match suffix {
            _ if suffix.is_empty() || magnitude.is_some() => {}
            "%" => numeral.is_percent = true,
            _ if prefix.is_empty() && is_currency(suffix) => numeral.currency = suffix.into(),
            _ if is_unit(suffix) && !after.starts_with(['-', '+']) => numeral.unit = suffix.into(),
            _ => return None,
        }
        if !prefix.is_empty() {
            numeral.currency = is_currency(prefix).then_some(prefix)?.into();
        }
        let signs = |text: &str| text.replace(|sign: char| !"+-()".contains(sign), "");
        let sign = match (&*signs(before), &*signs(&after.replacen(suffix, "", 1))) {
            ("" | "+", "") => 1.0,
            // Accountants put a negative in brackets, and ledgers put its sign last.
            ("-", "") | ("(", ")") | ("", "-") => -1.0,
            _ => return None,
        };
        let sign = sign * magnitude.map_or(1.0, |&(_, factor)| factor);
        let divisor = if numeral.is_percent { 100.0 } else { 1.0 };
        numeral.values = [('.', ','), (',', '.')].map(|marks| {
            Some(sign * value_of(digits, marks)? / divisor).filter(|value| value.is_finite())
        });
        (numeral.values != [None; 2]).then_some(numeral)
    }

    pub fn value(&self, mark: DecimalMark) -> Option<f64> {
        self.values[mark as usize]
    }

    /// Whether the two marks give it different values.
    pub fn is_ambiguous(&self) -> bool {
        matches!(self.values, [Some(one), Some(other)] if one != other)
    }
}

/// What comes before the digits, the digits with their marks and exponent, and what follows.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    let (bytes, first) = (text.as_bytes(), text.find(|sign: char| sign.is_ascii_digit())?);
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let starts_with_mark = match &bytes[..first] {
        [.., letter, b'.'] if letter.is_ascii_alphabetic() => false,
        before => matches!(before, [.., b'.' | b',']),
    };
    let mut end = first;
    while let Some(&byte) = bytes.get(end) {
        end += match (byte, bytes.get(end + 1)) {
            (b'0'..=b'9' | b'.', _) => 1,
            (b',' | b' ' | b'\'' | b'e' | b'E', _) if is_digit(end + 1) => 1,
            (b'e' | b'E', Some(b'-' | b'+')) if is_digit(end + 2) => 2,
            _ => break,
        };
    }
    let start = first - usize::from(starts_with_mark);
    Some((&text[..start], &text[start..end], &text[end..]))
}

fn value_of(digits: &str, (decimal, group): (char, char)) -> Option<f64> {
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let groups = || whole.split([group, ' ', '\'']);
    let last = groups().count() - 1;
    // In India, all groups but the last have two digits.
    let is_grouped_by = |middle: usize| {
        groups().enumerate().all(|(index, part)| match index {
            0 => (1..=middle).contains(&part.len()) && !part.starts_with('0'),
            _ => {
                part.len() == if index == last { 3 } else { middle }
                    && part.bytes().all(|byte| byte.is_ascii_digit())
            }
        })
    };
    if last > 0 && !is_grouped_by(3) && !is_grouped_by(2) {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    groups()
        .chain([point, fraction])
        .collect::<String>()
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
}

fn is_currency(text: &str) -> bool {
    match text.strip_suffix(|sign| CURRENCY_SIGNS.contains(sign)) {
        // As in `US$` and `R$`.
        Some(country) => {
            country.len() <= 3 && country.bytes().all(|byte| byte.is_ascii_uppercase())
        }
        None => CURRENCY_CODES.split(' ').any(|code| code == text),
    }
}

/// A unit may end in a power, as `m2` does, but holds no other number.
fn is_unit(text: &str) -> bool {
    text.len() <= MAX_UNIT
        && text.starts_with(|sign: char| sign.is_alphabetic() || sign == '°')
        && !text
            .strip_suffix(['2', '3'])
            .unwrap_or(text)
            .contains(|sign: char| sign.is_ascii_digit())
}

/// The ASCII form of a space, a minus, an apostrophe or a full-width sign. NFKC would also turn
/// 10² into 102.
fn narrow(sign: char) -> char {
    match sign {
        '−' | '–' => '-',
        '’' => '\'',
        '！'..='～' => char::from((u32::from(sign) - u32::from('！')) as u8 + b'!'),
        _ if sign.is_whitespace() => ' ',
        _ => sign,
    }
}

/// Whether `text` is a number with either mark and with no unit, and so could not be a name.
pub fn is_number(text: &str) -> bool {
    Numeral::parse(text).is_some_and(|numeral| numeral.unit.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Numeral;

    #[test]
    fn each_mark_reads_its_own_forms_and_no_others() {
        for (text, point, comma) in [
            ("-12", Some(-12.0), Some(-12.0)),
            ("1.5e3", Some(1500.0), None),
            ("1,5E3", None, Some(1500.0)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("1.234", Some(1.234), Some(1234.0)),
            ("0.234", Some(0.234), None),
            ("-.5", Some(-0.5), None),
            ("1.234.567,5", None, Some(1_234_567.5)),
            ("12,34,567", Some(1_234_567.0), None),
            ("1\u{a0}234,5 €", None, Some(1234.5)),
            ("-$1,234.50", Some(-1234.5), None),
            ("($1,234.50)", Some(-1234.5), None),
            ("USD (2.5)", Some(-2.5), None),
            ("$1.5M", Some(1.5e6), None),
            ("Rs.2.5", Some(2.5), None),
            ("2,5-", None, Some(-2.5)),
            ("−１２", Some(-12.0), Some(-12.0)),
            ("(12.5%)", Some(-0.125), None),
            ("9.5 m/s2", Some(9.5), None),
        ] {
            assert_eq!(Numeral::parse(text).unwrap().values, [point, comma], "{text}");
        }
        for text in [
            "1,2,3", "12 34", "10²", "inf", "1e999", "about 3", "SKU 12", "(3", "--3", "<5", "10+",
            "1-Jan", "5 ft 11",
        ] {
            assert_eq!(Numeral::parse(text), None, "{text}");
        }
    }
}
