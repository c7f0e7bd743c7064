//! Instants as logs and spreadsheets write them.

use jiff::{
    civil::{Date, DateTime},
    fmt::{strtime::BrokenDownTime, temporal::DateTimeParser},
    tz::{Offset, TimeZone},
};
use spoor_records::Time;

use super::{DateOrder, LogOptions, Problem, number};

/// The year 2106, where the 32-bit seconds of the export protocols end.
pub const LAST_MICROS: u64 = u32::MAX as u64 * 1_000_000;

/// Seconds, milliseconds, microseconds or nanoseconds since 1970. From 1973 to 2106 their ranges do not overlap.
#[inline]
pub fn epoch(text: &[u8]) -> Option<u64> {
    let (whole, millionths) = number::fixed_point(text)?;
    Some(match whole {
        ..100_000_000_000 => whole * 1_000_000 + millionths,
        100_000_000_000..100_000_000_000_000 => whole * 1000 + millionths / 1000,
        100_000_000_000_000..100_000_000_000_000_000 => whole,
        _ => whole / 1000,
    })
}

pub struct TimeReader {
    zone: TimeZone,
    /// Given by the user, or settled by the first date that can be read only one way.
    order: Option<DateOrder>,
}

impl TimeReader {
    pub fn new(options: &LogOptions) -> Self {
        Self { zone: options.time_zone.clone(), order: options.date_order }
    }

    /// `early_epoch` allows numbers before 1973, which Zeek writes for captures without a clock. Elsewhere they are
    /// spreadsheet day numbers or offsets.
    #[inline]
    pub fn read(&mut self, text: &[u8], early_epoch: bool) -> Result<Time, Problem> {
        let numeric = if text.get(4) == Some(&b'-') { None } else { epoch(text).or_else(|| formatted_epoch(text)) };
        let micros = match numeric {
            Some(1..100_000_000_000_000) if !early_epoch => {
                return Err(Problem::invalid(text, "a time: write dates as text, such as 2024-01-31T12:00:00Z"));
            }
            Some(micros) => micros,
            None => self.calendar(text)?,
        };
        if micros > LAST_MICROS {
            return Err(Problem::invalid(text, "a time from 1970 to 2106"));
        }
        Ok(Time(micros as i64))
    }

    fn calendar(&mut self, text: &[u8]) -> Result<u64, Problem> {
        static ISO: DateTimeParser = DateTimeParser::new();
        let iso = (text.get(4) == Some(&b'-')).then(|| ISO.parse_pieces(text).ok()).flatten();
        let (civil, offset) = match iso.and_then(|iso| Some((iso.date().to_datetime(iso.time()?), iso))) {
            Some((civil, iso)) => (civil, iso.to_numeric_offset()),
            None => self.spelled(text)?,
        };
        let instant = match offset {
            Some(offset) => offset.to_timestamp(civil),
            None => self.zone.to_timestamp(civil),
        };
        Ok(instant.ok().and_then(|instant| u64::try_from(instant.as_microsecond()).ok()).unwrap_or(u64::MAX))
    }

    fn spelled(&mut self, text: &[u8]) -> Result<(DateTime, Option<Offset>), Problem> {
        let invalid = || Problem::invalid(text, "a date and time, such as 2024-01-31T12:00:00Z");
        let (date, rest) = self.date(text)?.ok_or_else(invalid)?;
        let rest = rest.strip_prefix(b"T").or(rest.strip_prefix(b",")).unwrap_or(rest).trim_ascii_start();
        let (clock, zone) = ["%I:%M:%S%.f %p", "%H:%M:%S%.f", "%I:%M %p", "%H:%M"]
            .iter()
            .find_map(|format| {
                let (parsed, length) = BrokenDownTime::parse_prefix(format, rest).ok()?;
                Some((parsed.to_time().ok()?, rest[length..].trim_ascii()))
            })
            .ok_or_else(invalid)?;
        let offset = match zone.strip_prefix(b"UTC").or(zone.strip_prefix(b"GMT")).unwrap_or(zone) {
            _ if zone.is_empty() => None,
            b"" | b"Z" => Some(Offset::UTC),
            offset => {
                let parsed = ["%:z", "%z"].iter().find_map(|format| BrokenDownTime::parse(format, offset).ok());
                Some(parsed.and_then(|parsed| parsed.offset()).ok_or_else(invalid)?)
            }
        };
        Ok((date.to_datetime(clock), offset))
    }

    fn date<'a>(&mut self, text: &'a [u8]) -> Result<Option<(Date, &'a [u8])>, Problem> {
        let first_of = |formats: &[&str]| {
            formats.iter().find_map(|format| {
                let (parsed, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
                Some((parsed.to_date().ok().filter(|date| date.year() >= 1000)?, &text[length..]))
            })
        };
        let day_first = || first_of(&["%d/%m/%Y", "%d-%m-%Y"]);
        let month_first = || first_of(&["%m/%d/%Y", "%m-%d-%Y"]);
        let numeric = match self.order {
            _ if text.get(..4).and_then(number::digits).is_some() => first_of(&["%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d"]),
            Some(DateOrder::DayFirst) => day_first(),
            Some(DateOrder::MonthFirst) => month_first(),
            None => match (day_first(), month_first()) {
                (Some(one), Some(other)) if one != other => {
                    return Err(Problem::ambiguous(
                        text,
                        "give the date order as day-first or month-first (--date-order)",
                    ));
                }
                (Some(date), None) => {
                    self.order = Some(DateOrder::DayFirst);
                    Some(date)
                }
                (None, Some(date)) => {
                    self.order = Some(DateOrder::MonthFirst);
                    Some(date)
                }
                (same, _) => same,
            },
        };
        Ok(numeric.or_else(|| {
            first_of(&[
                "%d.%m.%Y",
                "%d %b %Y",
                "%d-%b-%Y",
                "%d/%b/%Y",
                "%d %B %Y",
                "%b %d, %Y",
                "%B %d, %Y",
                "%b %d %Y",
            ])
        }))
    }
}

/// With a decimal comma, grouped digits or an exponent. A spreadsheet's `1.70671E+09` has lost its seconds.
#[cold]
fn formatted_epoch(text: &[u8]) -> Option<u64> {
    let plain = number::formatted(text)?.to_string();
    let written = text.iter().take_while(|byte| !b"eE".contains(byte)).filter(|byte| byte.is_ascii_digit()).count();
    epoch(plain.as_bytes()).filter(|_| written >= plain.find('.').unwrap_or(plain.len()).min(10))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, options: &LogOptions) -> Result<String, String> {
        let time = TimeReader::new(options).read(text.as_bytes(), false);
        time.map(|time| time.to_string()).map_err(|problem| problem.to_string())
    }

    #[test]
    fn spellings_of_one_instant() {
        for text in [
            "2024-01-31T14:05:06Z",
            "2024-01-31 14:05:06",
            "2024-01-31T16:05:06.000000+0200",
            "2024-01-31 14:05:06 UTC",
            "2024-01-31 09:05:06 -05:00",
            "2024/01/31 14:05:06.000",
            "31/01/2024 02:05:06 PM",
            "1/31/2024 2:05:06 PM",
            "31.01.2024 14:05:06",
            "31 Jan 2024 14:05:06",
            "January 31, 2024, 2:05:06 PM",
            "1706709906",
            "1706709906,000000",
            "1706709906000",
            "1.706709906E+09",
            "1,706,709,906",
            "1706709906000000",
            "1706709906000000000",
        ] {
            assert_eq!(read(text, &LogOptions::default()).as_deref(), Ok("2024-01-31T14:05:06Z"), "{text}");
        }
    }

    #[test]
    fn a_zone_applies_only_to_times_without_one() {
        let options = LogOptions { time_zone: TimeZone::get("Europe/Prague").unwrap(), ..Default::default() };
        assert_eq!(read("2024-07-01 14:00:00", &options).unwrap(), "2024-07-01T12:00:00Z");
        assert_eq!(read("2024-07-01 14:00:00Z", &options).unwrap(), "2024-07-01T14:00:00Z");
    }

    #[test]
    fn doubtful_values_are_not_guessed() {
        let mut options = LogOptions::default();
        assert!(read("01/02/2024 10:00", &options).unwrap_err().contains("--date-order"));
        for text in ["45322.5868", "2024-01-31", "31/01/24 10:00", "1.70671E+09", "1969-01-01T00:00:00Z"] {
            assert!(read(text, &options).is_err(), "{text}");
        }
        options.date_order = Some(DateOrder::MonthFirst);
        assert_eq!(read("01/02/2024 10:00", &options).unwrap(), "2024-01-02T10:00:00Z");
    }
}
