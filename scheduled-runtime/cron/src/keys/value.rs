//! Single values, and the limits on them.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use jiff::{
    Span, SpanRelativeTo, Timestamp,
    tz::{TimeZone, TimeZoneDatabase},
};

use super::{nearest, quoted};

/// A century. Time is kept as nanoseconds in 64 bits, and sums must stay inside that.
pub const MAX_DURATION: Duration = Duration::from_secs(36_525 * 86_400);
const MAX_ID_BYTES: usize = 200;

/// A value as it was given. The environment gives only text, so text may stand for the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(Cow<'static, str>),
    Number(i128),
    Flag(bool),
}

/// What to do about slots that were missed for a busy thread, a suspend, a clock step or downtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Misfire {
    /// Make one run at once, for the latest of them.
    #[default]
    RunOnce,
    /// As `RunOnce`, but make no run for a slot that is later than `misfire_threshold`.
    Skip,
    /// Run each of them, in order.
    RunAll,
}

impl Misfire {
    /// The name that the `misfire` key takes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RunOnce => "run_once",
            Self::Skip => "skip",
            Self::RunAll => "run_all",
        }
    }
}

impl FromStr for Misfire {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let wanted = name.trim().to_ascii_lowercase().replace(['-', ' '], "_");
        [Self::RunOnce, Self::Skip, Self::RunAll]
            .into_iter()
            .find(|policy| policy.as_str() == wanted)
            .ok_or_else(|| {
                format!("{} is not a misfire policy; write `run_once`, `skip` or `run_all`", quoted(name))
            })
    }
}

impl Value {
    pub fn text(&self) -> Result<&str, String> {
        match self {
            Self::Text(text) => Ok(text),
            other => Err(format!("{other} is not text; put it in quotes")),
        }
    }

    pub fn number<T: TryFrom<i128>>(&self) -> Result<T, String> {
        let number = match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.trim().replace('_', "").parse().ok(),
            Self::Flag(_) => None,
        };
        match number {
            None => Err(format!("{self} is not a whole number; write digits only")),
            Some(..0) => Err(format!("{self} is negative; write a number from 0 up")),
            Some(number) => {
                T::try_from(number).map_err(|_| format!("{self} is too large; write a smaller number"))
            }
        }
    }

    pub fn flag(&self) -> Result<bool, String> {
        match self.plain().trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(format!("{self} is neither true nor false; write `true` or `false`")),
        }
    }

    pub fn millis(&self) -> Result<Duration, String> {
        check_length(Duration::from_millis(self.number()?))
    }

    /// `90s`, `1h 30m`, `2 days` or ISO 8601, in any letter case. A day is 24 hours.
    pub fn duration(&self) -> Result<Duration, String> {
        let text = self.plain().trim().to_ascii_lowercase();
        if text == "0" {
            return Ok(Duration::ZERO);
        }
        if text.parse::<u64>().is_ok() {
            return Err(format!("{self} has no unit; write `\"{text}ms\"` or `\"{text}s\"`"));
        }
        let span: Span = text
            .parse()
            .map_err(|_| format!("{self} is not a duration; write `500ms`, `30s`, `5m`, `1h 30m` or `2d`"))?;
        if span.get_months() != 0 || span.get_years() != 0 {
            return Err(format!("{self} has no fixed length; write days, or use `cron` for calendar months"));
        }
        let signed = span
            .to_duration(SpanRelativeTo::days_are_24_hours())
            .map_err(|error| format!("{self}: {error}"))?;
        check_length(signed.try_into().map_err(|_| format!("{self} is negative; drop the sign"))?)
    }

    pub fn time(&self) -> Result<Timestamp, String> {
        let text = self.text()?.trim();
        text.parse().map_err(|_| match text.parse::<jiff::civil::DateTime>() {
            Ok(local) => format!("{self} has no offset from UTC; write `{local}Z` or, say, `{local}+09:00`"),
            Err(_) => format!("{self} is not an RFC 3339 time; write it as `2027-03-01T09:00:00+09:00`"),
        })
    }

    fn plain(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Number(number) => number.to_string().into(),
            Self::Flag(flag) => flag.to_string().into(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quoted(&self.plain()))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// An IANA name in any letter case, or a fixed offset such as `+09:00`.
pub fn zone(name: &str, zones: &TimeZoneDatabase) -> Result<TimeZone, String> {
    let name = name.trim();
    let found = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone_with(zones, name);
    found.ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let names: Vec<String> = zones.available().map(|name| name.to_string()).collect();
        let city = format!("/{}", name.replace(' ', "_").to_lowercase());
        let by_city = names.iter().map(String::as_str).find(|known| known.to_lowercase().ends_with(&city));
        // A short name one letter off, as `KST` is from `EST`, is another zone altogether.
        let fix = match by_city.or_else(|| nearest(name, &names).filter(|known| known.contains('/'))) {
            Some(known) => format!("did you mean `{known}`?"),
            None => {
                "write an IANA name such as `Asia/Seoul` or `UTC`, or an offset such as `+09:00`".to_owned()
            }
        };
        format!("{} is not a time zone; {fix}", quoted(name))
    })
}

pub fn check_length(duration: Duration) -> Result<Duration, String> {
    if duration > MAX_DURATION {
        return Err("the duration is over 100 years; write a shorter one".to_owned());
    }
    Ok(duration)
}

pub fn check_interval(duration: Duration) -> Result<Duration, String> {
    if duration.is_zero() {
        return Err("the duration is zero; write one above zero".to_owned());
    }
    check_length(duration)
}

pub fn check_time(time: Timestamp) -> Result<Timestamp, String> {
    const YEAR_2200: i64 = 7_258_118_400;
    if !(0..YEAR_2200).contains(&time.as_second()) {
        return Err(format!("{time} is out of range; write a time in the years 1970 to 2199"));
    }
    Ok(time)
}

pub fn nonzero(number: u32) -> Result<u32, String> {
    if number == 0 {
        return Err("the number is zero; write 1 or more".to_owned());
    }
    Ok(number)
}

pub fn check_id(id: &str) -> Result<(), String> {
    match id.len() {
        0 => Err("the name is empty; give it at least one character".to_owned()),
        1..=MAX_ID_BYTES => Ok(()),
        bytes => Err(format!("the name has {bytes} bytes and the limit is {MAX_ID_BYTES}; shorten it")),
    }
}
