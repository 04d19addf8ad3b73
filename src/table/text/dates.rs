//! Dates as people write them.

use alloc::vec::Vec;

use jiff::{
    SignedDuration,
    civil::{Date, DateTime, ISOWeekDate, Time, Weekday, date},
    fmt::strtime::BrokenDownTime,
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

use super::times::{clock, zone};

/// Where the hundred years that two digits can mean start, by POSIX.
pub const DEFAULT_FIRST_YEAR: i16 = 1969;

const UNIX_EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// The day that spreadsheets call 25,569.
const SERIAL_OF_EPOCH: f64 = 25_569.0;

/// How a date such as `01/02/03` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// As 1 February 2003.
    DayFirst,
    /// As 2 January 2003.
    MonthFirst,
    /// As 3 February 2001.
    YearFirst,
}

/// A point in time, and the clock that showed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Seconds since 1970 began in Greenwich.
    pub instant: f64,
    /// The seconds by which the clock was ahead of that.
    pub offset: i32,
}

/// A date as far as its own text settles it.
#[derive(Clone, Debug)]
pub struct WrittenDate {
    /// The year, the month and the day or, if `is_open`, three numbers as they were written. A year
    /// below 100 has no century.
    pub fields: [i16; 3],
    pub is_open: bool,
    time: Time,
    zone: TimeZone,
}

#[derive(Clone, Copy)]
enum Token {
    /// With its count of digits.
    Number(i16, usize),
    Month(i16),
    Quarter,
    Week,
}

impl WrittenDate {
    /// Only if a date `is_expected` are forms read that could as well be versions or plain numbers.
    pub fn parse(text: &str, is_expected: bool) -> Option<Self> {
        if !(5..=80).contains(&text.len()) || !text.contains(|sign: char| sign.is_ascii_digit()) {
            return None;
        }
        if let Ok(number) = text.parse() {
            let is_compact = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
            return is_expected.then(|| {
                if is_compact { Self::compact(number as u32) } else { Self::of_number(number) }
            })?;
        }
        // JavaScript adds the zone's long name in brackets.
        let text = text.split_once(" (").map_or(text, |(text, _)| text);
        let (day, time, rest) = split_off_time(text)?;
        let (mut tokens, mut time_zone) = (Vec::with_capacity(4), None);
        tokenise(day, &mut tokens)?;
        for word in rest.split([' ', '[']).filter(|word| !word.is_empty()) {
            match zone(word) {
                Some(zone) => _ = time_zone.get_or_insert(zone),
                // The C library writes the year after the time.
                None if word.len() == 4 => tokenise(word, &mut tokens)?,
                None => return None,
            }
        }
        let written = match day.parse() {
            Ok(number) if day.len() == 8 => Self::compact(number)?,
            _ => Self::of_tokens(&tokens, day, is_expected)?,
        };
        Some(Self { time, zone: time_zone.unwrap_or(TimeZone::UTC), ..written })
            .filter(Self::is_possible)
    }

    /// A spreadsheet's serial, a year and month, eight or fourteen digits, or Unix seconds or
    /// milliseconds. Their ranges do not meet, so the size of the number tells which.
    pub fn of_number(number: f64) -> Option<Self> {
        let (whole, is_whole) = (number as u64, number.fract() == 0.0);
        let seconds = match whole {
            10_000..80_000 => ((number - SERIAL_OF_EPOCH) * 86_400.0).round(),
            190_001..=210_012 if is_whole => {
                return Self::compact(100 * whole as u32 + 1).filter(|date| !date.is_open);
            }
            1_000_000..32_000_000 if is_whole => return Self::compact(whole as u32),
            100_000_000..4_200_000_000 => number,
            100_000_000_000..4_200_000_000_000 => number / 1e3,
            19_000_000_000_000..21_010_000_000_000 if is_whole => {
                let [hour, minute, second] =
                    [10_000, 100, 1].map(|unit| (whole / unit % 100) as i8);
                let time = Time::new(hour, minute, second, 0).ok()?;
                return Some(Self { time, ..Self::compact((whole / 1_000_000) as u32)? });
            }
            _ => return None,
        };
        let at = UNIX_EPOCH.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
        Some(Self { time: at.time(), ..Self::on(at.date()) })
    }

    /// Eight digits, with the year at either end.
    fn compact(digits: u32) -> Option<Self> {
        let cut = |[first, second]: [u32; 2]| {
            [digits / first, digits % first / second, digits % second].map(|field| field as i16)
        };
        let is_recent = |year: i16| (1900..=2100).contains(&year);
        let (year_first, year_last) =
            (Self::new(cut([10_000, 100]), false), Self::new(cut([1_000_000, 10_000]), true));
        [(year_first, 0), (year_last, 2)]
            .into_iter()
            .find(|(date, year)| is_recent(date.fields[*year]) && date.is_possible())
            .map(|(date, _)| date)
    }

    fn of_tokens(tokens: &[Token], text: &str, is_expected: bool) -> Option<Self> {
        use Token::{Month, Number, Quarter, Week};
        let only = |marks: &[char]| {
            marks.iter().any(|&mark| text.matches(mark).count() == tokens.len() - 1)
        };
        let fields = match *tokens {
            [Number(year @ 1000.., 4), Number(month, ..=2), Number(day, ..=2)]
                if is_expected || only(&['-', '/', '.']) =>
            {
                [year, month, day]
            }
            [
                Number(first, one @ ..=2),
                Number(second, other @ ..=2),
                Number(year, digits @ (2 | 4)),
            ] => {
                // `1.2.10` is more often a version.
                let is_clear =
                    only(&['-', '/']) || only(&['.']) && (digits == 4 || one + other == 4);
                return ((is_expected || is_clear) && (digits == 2 || year >= 1000))
                    .then(|| Self::new([first, second, year], true));
            }
            [Number(day, ..=2), Month(month), Number(year, 2)]
            | [Month(month), Number(day, ..=2), Number(year, 2)]
            | [Number(day, ..=2), Month(month), Number(year @ 1000.., 4)]
            | [Month(month), Number(day, ..=2), Number(year @ 1000.., 4)]
            | [Number(year @ 1000.., 4), Month(month), Number(day, ..=2)] => [year, month, day],
            [Number(year @ 1700..=2200, 4), Number(month, ..=2)]
            | [Number(month, ..=2), Number(year @ 1700..=2200, 4)]
                if only(&['-', '/', 'M']) =>
            {
                [year, month, 1]
            }
            [Month(month), Number(year @ 1000.., 4)] | [Number(year @ 1000.., 4), Month(month)] => {
                [year, month, 1]
            }
            [Month(month), Number(year, 2)] if only(&['-', '\'']) => [year, month, 1],
            [Number(year @ 1000.., 4), Quarter, Number(quarter @ 1..=4, 1)]
            | [Quarter, Number(quarter @ 1..=4, 1), Number(year @ 1000.., 4)] => {
                [year, 3 * quarter - 2, 1]
            }
            [Number(year @ 1000.., 4), Week, Number(week, ..=2)] => {
                return Some(Self::on(
                    ISOWeekDate::new(year, week as i8, Weekday::Monday).ok()?.date(),
                ));
            }
            _ => return None,
        };
        Some(Self::new(fields, false))
    }

    fn new(fields: [i16; 3], is_open: bool) -> Self {
        Self { fields, is_open, time: Time::midnight(), zone: TimeZone::UTC }
    }

    fn on(date: Date) -> Self {
        Self::new([date.year(), date.month().into(), date.day().into()], false)
    }

    fn is_possible(&self) -> bool {
        [DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst]
            .into_iter()
            .any(|order| self.date(order, DEFAULT_FIRST_YEAR).is_some())
    }

    /// The year as it is written, then the month and the day.
    pub fn fields_in(&self, order: DateOrder) -> [i16; 3] {
        let [first, second, third] = self.fields;
        match order {
            DateOrder::DayFirst if self.is_open => [third, second, first],
            DateOrder::MonthFirst if self.is_open => [third, first, second],
            _ => self.fields,
        }
    }

    /// A year of two digits is one of the hundred from `first_year` on.
    pub fn date(&self, order: DateOrder, first_year: i16) -> Option<Date> {
        let [year, month, day] = self.fields_in(order);
        let year = if year < 100 {
            first_year.checked_add(year.checked_sub(first_year)?.rem_euclid(100))?
        } else {
            year
        };
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
    }

    pub fn moment(&self, order: DateOrder, first_year: i16) -> Option<Moment> {
        let clock = self.date(order, first_year)?.to_datetime(self.time);
        let instant = self.zone.to_timestamp(clock).ok()?;
        let offset = clock.duration_since(UNIX_EPOCH) - instant.as_duration();
        Some(Moment {
            instant: instant.as_duration().as_secs_f64(),
            offset: offset.as_secs() as i32,
        })
    }
}

/// What comes before the time of day, the time, and what follows it.
fn split_off_time(text: &str) -> Option<(&str, Time, &str)> {
    if let Some((day, time)) =
        text.split_once('T').filter(|(day, time)| day.len() == 8 && !time.contains(':'))
        && let Ok((fields, len)) = BrokenDownTime::parse_prefix("%H%M%S", time)
    {
        return Some((day, fields.to_time().ok()?, time.get(len..)?));
    }
    let Some(colon) = text.find(':') else { return Some((text, Time::midnight(), "")) };
    let before = text[..colon].trim_end_matches(|sign: char| sign.is_ascii_digit());
    // Web servers put a colon between the year and the hour.
    let (day, time) = if colon - before.len() > 2 {
        (&text[..colon], &text[colon + 1..])
    } else {
        text.split_at(before.len())
    };
    let (time, rest) = clock(time)?;
    Some((day.trim_end_matches([' ', ',', '-']), time, rest))
}

/// Adds the numbers and the words of `text` that bear on the date, unless one has no place in any.
fn tokenise(text: &str, tokens: &mut Vec<Token>) -> Option<()> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    for run in text.as_bytes().chunk_by(|one, other| class(one) == class(other)) {
        let parse = |formats: [&str; 2]| {
            formats.into_iter().find_map(|format| BrokenDownTime::parse(format, run).ok())
        };
        let is_among =
            |words: &str| words.split(' ').any(|word| word.as_bytes().eq_ignore_ascii_case(run));
        match class(&run[0]) {
            (true, _) if run.len() == 8 => {}
            (true, _) => {
                tokens.push(Token::Number(str::from_utf8(run).ok()?.parse().ok()?, run.len()))
            }
            (_, false) => run.iter().all(|byte| b" -/.,'".contains(byte)).then_some(())?,
            _ if is_among("t m st nd rd th of at tues thur thurs") => {}
            _ if is_among("q") => tokens.push(Token::Quarter),
            _ if is_among("w") => tokens.push(Token::Week),
            _ if is_among("sept") => tokens.push(Token::Month(9)),
            _ => match parse(["%b", "%B"]) {
                Some(fields) => tokens.push(Token::Month(fields.month()?.into())),
                None => _ = parse(["%a", "%A"])?,
            },
        }
    }
    // The eight digits that were passed over must be all that there is.
    (tokens.is_empty() || !text.as_bytes().windows(8).any(|run| run.iter().all(u8::is_ascii_digit)))
        .then_some(())
}

#[cfg(test)]
mod tests {
    use super::DateOrder::{DayFirst, MonthFirst, YearFirst};
    use super::*;

    /// From `date -ud 2024-01-31 +%s`. It was a Wednesday.
    const MIDNIGHT: f64 = 1_706_659_200.0;
    const DAY: f64 = 86_400.0;

    fn moment(text: &str, order: DateOrder) -> Moment {
        WrittenDate::parse(text, true)
            .and_then(|date| date.moment(order, DEFAULT_FIRST_YEAR))
            .expect(text)
    }

    #[test]
    fn all_spellings_give_the_same_instant() {
        let spellings: [(&[&str], _); 7] = [
            (
                &[
                    "2024-01-31",
                    "2024/1/31",
                    "31.01.2024",
                    "31.01.24",
                    "31/01/24",
                    "31 Jan 2024",
                    "31-JAN-24",
                    "31JAN2024",
                    "January 31, 2024",
                    "Wed, 31 Jan 2024",
                    "Wednesday, 31st of January 2024",
                    "20240131",
                    "31012024",
                    "45322",
                ],
                0.0,
            ),
            (
                &[
                    "31/01/2024 1:30 PM",
                    "2024-01-31 13:30",
                    "20240131T133000Z",
                    "20240131133000",
                    "45322.5625",
                    "1706707800",
                    "1706707800000",
                    "Wed Jan 31 13:30:00 UTC 2024",
                    "31/Jan/2024:13:30:00 +0000",
                ],
                48_600.0,
            ),
            (
                &[
                    "2024-01-31T15:30:00+02:00",
                    "2024-01-31 08:30 EST",
                    "2024-01-31 14:30 Europe/Paris",
                    "2024-01-31T14:30:00+01:00[Europe/Paris]",
                    "Wed Jan 31 2024 15:30:00 GMT+0200 (Eastern European Standard Time)",
                    "2024-01-31 15:30 GMT+2",
                ],
                48_600.0,
            ),
            (&["2024-01-31T13:30:00.5Z"], 48_600.5),
            (
                &[
                    "2024-01",
                    "01/2024",
                    "2024M01",
                    "January 2024",
                    "Jan-24",
                    "202401",
                    "2024-Q1",
                    "Q1 2024",
                    "2024-W01",
                ],
                -30.0 * DAY,
            ),
            (&["2024-W05"], -2.0 * DAY),
            (&["01022024"], DAY),
        ];
        for (texts, seconds) in spellings {
            texts.iter().for_each(|text| {
                assert_eq!(moment(text, DayFirst).instant, MIDNIGHT + seconds, "{text}")
            });
        }
        assert_eq!(moment("1/31/2024", MonthFirst).instant, MIDNIGHT);
        assert_eq!(moment("24-01-31", YearFirst).instant, MIDNIGHT);
        assert_eq!(moment("2024-07-31 14:30 Europe/Paris", DayFirst).offset, 7200);
    }

    #[test]
    fn near_misses_are_not_dates() {
        for text in [
            "2023-02-29",
            "1.2.10",
            "2024-01-31 x1",
            "2024-01-311",
            "20240131",
            "é2024-1",
            "555-12-1234",
            "10-20",
            "2024-13",
            "May 5",
            "1 2 2024",
            "12345678 1/2/2024",
        ] {
            assert!(WrittenDate::parse(text, false).is_none(), "{text}");
        }
    }
}
