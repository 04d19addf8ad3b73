//! Dates as people write them, and the parts of them that a network is given.

use jiff::{civil::Time, fmt::strtime::BrokenDownTime, tz::Offset};
use serde::{Deserialize, Serialize};

const DAY: f64 = 86_400.0;
/// The mean Gregorian year, in days.
const YEAR: f64 = 365.2425;

const EITHER_ORDER: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
];
const DAY_FIRST: [&str; 4] = ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y"];
const MONTH_FIRST: [&str; 4] = ["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%m/%d/%y"];
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const OFFSETS: [&str; 3] = ["%:z", "%z", "%:::z"];

/// How a date such as `01/02/2024` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// As 1 February.
    DayFirst,
    /// As 2 January.
    MonthFirst,
}

impl DateOrder {
    /// The seconds since 1970 of a date with an optional time. One with an offset is taken to UTC.
    pub(super) fn parse(self, text: &str) -> Option<f64> {
        if !(6..=40).contains(&text.len())
            || !text.ends_with(|last: char| last.is_ascii_digit() || "ZMmC".contains(last))
        {
            return None;
        }
        let ordered = if self == Self::DayFirst { DAY_FIRST } else { MONTH_FIRST };
        EITHER_ORDER.iter().chain(&ordered).find_map(|format| {
            let (fields, len) = BrokenDownTime::parse_prefix(format, text).ok()?;
            // `%Y` also takes the 24 of 24/01/02.
            let date = fields.to_date().ok().filter(|date| date.year() >= 1000)?;
            let (time, offset) = time_of_day(text.get(len..)?)?;
            Some(offset.to_timestamp(date.to_datetime(time)).ok()?.as_duration().as_secs_f64())
        })
    }

    /// The order of most texts that are dates in one order only, if there are any.
    pub(super) fn shown_by<'a>(texts: impl Iterator<Item = &'a str>) -> Option<Self> {
        let orders = [Self::DayFirst, Self::MonthFirst];
        super::typing::majority(
            texts.map(|text| orders.map(|order| order.parse(text).is_some())),
            orders,
        )
    }
}

/// Reads all that follows a date.
fn time_of_day(text: &str) -> Option<(Time, Offset)> {
    if text.is_empty() {
        return Some((Time::midnight(), Offset::UTC));
    }
    let text = text.strip_prefix(['T', ' ', ','])?.trim_start();
    let (fields, len) =
        TIMES.iter().find_map(|format| BrokenDownTime::parse_prefix(format, text).ok())?;
    let offset = match text.get(len..)?.trim_start() {
        "" | "Z" | "UTC" => Offset::UTC,
        rest => {
            OFFSETS.iter().find_map(|format| BrokenDownTime::parse(format, rest).ok()?.offset())?
        }
    };
    Some((fields.to_time().ok()?, offset))
}

/// Whether `text` is a date in either order.
pub(super) fn is_date(text: &str) -> bool {
    DateOrder::DayFirst.parse(text).or_else(|| DateOrder::MonthFirst.parse(text)).is_some()
}

/// A number drawn from a cell. The cycles of a date go on past the training rows, as its trend cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Whole,
    DayOfYear,
    Weekday,
    TimeOfDay,
}

impl Part {
    pub const OF_DATE: [Self; 4] = [Self::Whole, Self::DayOfYear, Self::Weekday, Self::TimeOfDay];

    pub fn of(self, value: f64) -> f64 {
        match self {
            Self::Whole => value,
            Self::DayOfYear => (value / DAY).floor().rem_euclid(YEAR),
            // 1970 began on a Thursday.
            Self::Weekday => ((value / DAY).floor() + 3.0).rem_euclid(7.0),
            Self::TimeOfDay => value.rem_euclid(DAY),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::DateOrder::{DayFirst, MonthFirst};
    use super::*;

    /// From `date -ud 2024-01-31 +%s`. It was a Wednesday.
    const MIDNIGHT: f64 = 1_706_659_200.0;

    #[test]
    fn all_spellings_give_the_same_instant() {
        for (text, seconds) in [
            ("2024-01-31", 0.0),
            ("2024/1/31", 0.0),
            ("31.01.2024", 0.0),
            ("31/01/24", 0.0),
            ("31 Jan 2024", 0.0),
            ("31-JAN-24", 0.0),
            ("January 31, 2024", 0.0),
            ("31/01/2024 1:30 PM", 48_600.0),
            ("2024-01-31 13:30", 48_600.0),
            ("2024-01-31T13:30:00.5Z", 48_600.5),
            ("2024-01-31T15:30:00+02:00", 48_600.0),
        ] {
            assert_eq!(DayFirst.parse(text), Some(MIDNIGHT + seconds), "{text}");
        }
        assert_eq!(MonthFirst.parse("1/31/2024"), Some(MIDNIGHT));
        assert_eq!(Part::Weekday.of(MIDNIGHT + 5.0), 2.0);
        assert_eq!(Part::TimeOfDay.of(MIDNIGHT + 5.0), 5.0);
        assert_eq!(Part::DayOfYear.of(MIDNIGHT).round(), 30.0);
    }

    #[test]
    fn near_misses_are_not_dates() {
        for text in ["2023-02-29", "1.2.10", "2024-01-31 x1", "2024-01-311", "20240131", "é2024-1"]
        {
            assert!(!is_date(text), "{text}");
        }
    }
}
