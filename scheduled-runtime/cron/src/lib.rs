//! Cron expressions in the Spring, Quartz and Unix dialects.
//!
//! The `#[scheduled]` attribute and the runtime both read schedules through this crate, so what
//! compiles is what runs. Use it as `scheduled_runtime::cron`.
//!
//! ```
//! use jiff::tz::TimeZone;
//! use scheduled_cron::Cron;
//!
//! let cron: Cron = "0 15 10 ? * FRIL".parse()?;
//! assert_eq!(cron.describe(), "at 10:15 on the last Friday of the month");
//!
//! let next = cron.next_after("2027-01-01T00:00:00Z".parse()?, &TimeZone::UTC);
//! assert_eq!(next, Some("2027-01-29T10:15:00Z".parse()?));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bits;
mod days;
mod describe;
mod dialect;
mod field;
#[doc(hidden)]
pub mod keys;
mod parse;
mod pattern;
mod wording;
mod zoned;

use std::{fmt, str::FromStr, sync::Arc};

use jiff::{Timestamp, tz::TimeZone};

pub use dialect::Dialect;
use pattern::Pattern;

/// A parsed cron expression. Clones share one allocation.
#[derive(Clone, PartialEq, Eq)]
pub struct Cron(Arc<Parsed>);

#[derive(PartialEq, Eq)]
struct Parsed {
    pattern: Pattern,
    text: Box<str>,
    dialect: Option<Dialect>,
}

/// The firings of an expression within a stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Firings {
    /// How many there are; at least one.
    pub count: u64,
    /// The latest of them.
    pub last: Timestamp,
}

impl Cron {
    /// Reads `text` in one dialect. [`str::parse`] picks the dialect itself.
    ///
    /// # Errors
    ///
    /// If `text` is not an expression of that dialect, or is longer than 1,024 bytes.
    pub fn parse_as(text: &str, dialect: Dialect) -> Result<Self, CronError> {
        Self::read(text, Some(dialect))
    }

    fn read(text: &str, dialect: Option<Dialect>) -> Result<Self, CronError> {
        let pattern = parse::expression(text, dialect).map_err(CronError)?;
        let text = text.trim().into();
        Ok(Self(Arc::new(Parsed { pattern, text, dialect })))
    }

    /// The first firing strictly after `after`, or `None` if there is no more.
    ///
    /// A [fixed-time](Self::is_fixed_time) expression fires once, at the gap's end, for its times
    /// that daylight saving skips, and only the first time for those that it repeats. Other
    /// expressions follow real time.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        zoned::next_after(&self.0.pattern, after, zone)
    }

    /// Counts the firings after `after`, up to and including `until`, a day at a time.
    pub fn firings_between(&self, after: Timestamp, until: Timestamp, zone: &TimeZone) -> Option<Firings> {
        zoned::firings_between(&self.0.pattern, after, until, zone)
    }

    /// The expression in English, such as "at 09:00 on Monday to Friday".
    pub fn describe(&self) -> String {
        describe::pattern(&self.0.pattern)
    }

    /// Whether neither the minute nor the hour field starts with `*`.
    pub fn is_fixed_time(&self) -> bool {
        self.0.pattern.fixed_time
    }

    /// Whether the calendar has no such date, as with 30 February.
    pub fn never_fires(&self) -> bool {
        self.next_after(Timestamp::constant(-1, 0), &TimeZone::UTC).is_none()
    }

    /// The dialect that was asked for, or `None` if it was automatic.
    pub fn dialect(&self) -> Option<Dialect> {
        self.0.dialect
    }

    /// The expression as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }
}

/// Five fields are Unix, six Spring or Quartz, seven Quartz. Six fields that mean different days
/// in Spring and in Quartz are refused.
impl FromStr for Cron {
    type Err = CronError;

    fn from_str(text: &str) -> Result<Self, CronError> {
        Self::read(text, None)
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cron").field(&self.as_str()).finish()
    }
}

/// Why an expression was refused, and what to write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CronError(String);

impl fmt::Display for CronError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for CronError {}
