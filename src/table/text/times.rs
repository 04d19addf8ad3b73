//! Times of day, durations and time zones as people write them.

use alloc::vec::Vec;

use jiff::{
    civil::Time,
    fmt::strtime::BrokenDownTime,
    tz::{Offset, TimeZone},
};

const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const OFFSETS: [&str; 3] = ["%:z", "%z", "%:::z"];

/// The usual abbreviations, by their minutes east of Greenwich. The time-zone database has none.
const ZONES: [(i32, &str); 17] = [
    (-600, "HST"),
    (-540, "AKST"),
    (-480, "PST AKDT"),
    (-420, "MST PDT"),
    (-360, "CST MDT"),
    (-300, "EST CDT"),
    (-240, "EDT AST"),
    (0, "Z UT UTC GMT WET"),
    (60, "CET MEZ BST WEST"),
    (120, "CEST MESZ EET SAST"),
    (180, "EEST MSK"),
    (330, "IST"),
    (480, "AWST HKT SGT"),
    (540, "JST KST"),
    (600, "AEST"),
    (660, "AEDT"),
    (720, "NZST"),
];

/// The time of day that starts `text`, and what follows it.
pub(super) fn clock(text: &str) -> Option<(Time, &str)> {
    let (fields, len) =
        CLOCKS.iter().find_map(|format| BrokenDownTime::parse_prefix(format, text).ok())?;
    Some((fields.to_time().ok()?, text.get(len..)?))
}

/// The zone that a word after a time names. An unknown abbreviation counts as UTC, which leaves the
/// clock as it was written.
pub(super) fn zone(word: &str) -> Option<TimeZone> {
    let word = word.trim_matches(['[', ']']);
    if let Some(&(minutes, _)) =
        ZONES.iter().find(|(_, names)| names.split(' ').any(|name| name.eq_ignore_ascii_case(word)))
    {
        return Some(TimeZone::fixed(Offset::from_seconds(60 * minutes).ok()?));
    }
    if (3..=5).contains(&word.len())
        && word.ends_with('T')
        && word.bytes().all(|byte| byte.is_ascii_uppercase())
    {
        return Some(TimeZone::UTC);
    }
    let offset = ["UTC", "GMT"].iter().find_map(|name| word.strip_prefix(name)).unwrap_or(word);
    if !offset.starts_with(['+', '-']) {
        return word.contains('/').then(|| TimeZone::get(word).ok())?;
    }
    // jiff wants two digits for the hours, which `GMT+2` lacks.
    let hours = || Offset::from_hours(offset.parse().ok()?).ok();
    OFFSETS
        .iter()
        .find_map(|format| BrokenDownTime::parse(format, offset).ok()?.offset())
        .or_else(hours)
        .map(TimeZone::fixed)
}

/// A time of day or a duration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WrittenTime {
    /// If it has only two fields, these are taken for hours and minutes.
    pub seconds: f64,
    pub has_two_fields: bool,
}

impl WrittenTime {
    pub fn parse(text: &str) -> Option<Self> {
        let has_two_fields = text.matches(':').count() == 1;
        if !text.starts_with(|sign: char| sign.is_ascii_digit()) || !text.contains(':') {
            return None;
        }
        let is_ended = |rest: &str| rest.is_empty() || zone(rest.trim_start()).is_some();
        if let Some((time, _)) = clock(text).filter(|(_, rest)| is_ended(rest)) {
            return Some(Self {
                seconds: time.duration_since(Time::midnight()).as_secs_f64(),
                has_two_fields,
            });
        }
        // A duration can run past the last hour of a day.
        let fields: Vec<_> = text.split(':').collect();
        let is_field = |(index, field): (usize, &&str)| {
            let (whole, fraction) =
                field.split_once('.').filter(|_| index + 1 == fields.len()).unwrap_or((field, ""));
            (index == 0 && whole.len() <= 4 || whole.len() == 2 && whole < "60")
                && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
        };
        if fields.len() > 3 || !fields.iter().enumerate().all(is_field) {
            return None;
        }
        let terms = fields
            .iter()
            .zip([3600.0, 60.0, 1.0])
            .map(|(field, unit)| Some(unit * field.parse::<f64>().ok()?));
        Some(Self { seconds: terms.sum::<Option<f64>>()?, has_two_fields })
    }
}

#[cfg(test)]
mod tests {
    use super::WrittenTime;

    #[test]
    fn times_and_durations_are_seconds() {
        for (text, seconds) in [
            ("0:03", 180.0),
            ("1:30 pm", 48_600.0),
            ("12:00:01AM", 1.0),
            ("13:30:00.5 CET", 48_600.5),
            ("100:00:30", 360_030.0),
        ] {
            assert_eq!(WrittenTime::parse(text).unwrap().seconds, seconds, "{text}");
        }
        for text in ["1:75", "3:15 Acts", "1:2:3:4", "12"] {
            assert_eq!(WrittenTime::parse(text), None, "{text}");
        }
    }
}
