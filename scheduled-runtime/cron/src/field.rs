//! One item of a field: a value, a range or a step.

use std::{ops::RangeInclusive, str::FromStr};

use cron::TimeUnitSpec;

use crate::{Dialect, pattern::YEARS, wording::quoted};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Field {
    Second,
    Minute,
    Hour,
    Day,
    Month,
    Weekday(Dialect),
    Year,
}

impl Field {
    pub fn name(self) -> &'static str {
        match self {
            Self::Second => "second",
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
            Self::Weekday(_) => "weekday",
            Self::Year => "year",
        }
    }

    fn range(self) -> RangeInclusive<u32> {
        match self {
            Self::Second | Self::Minute => 0..=59,
            Self::Hour => 0..=23,
            Self::Day => 1..=31,
            Self::Month => 1..=12,
            Self::Weekday(Dialect::Quartz) => 1..=7,
            Self::Weekday(_) => 0..=7,
            Self::Year => YEARS,
        }
    }

    /// How many values pass before the field starts over.
    fn cycle(self) -> u32 {
        match self {
            Self::Weekday(_) => 7,
            _ => self.range().count() as u32,
        }
    }

    /// Brings a value counted past the field's end back into it. Weekdays come out with Sunday as 0.
    fn wrap(self, value: u32) -> u32 {
        let min = *self.range().start();
        match self {
            Self::Weekday(_) => (value - min) % 7,
            _ => min + (value - min) % self.cycle(),
        }
    }

    /// A single value. Weekdays come out with Sunday as 0.
    pub fn single(self, text: &str) -> Result<u32, String> {
        self.value(text).map(|value| self.wrap(value))
    }

    /// A number or a name, as this field's dialect numbers it.
    fn value(self, text: &str) -> Result<u32, String> {
        let range = self.range();
        number(text).or_else(|| self.named(text)).filter(|value| range.contains(value)).ok_or_else(|| {
            let names = match self {
                Self::Month => " or `JAN` to `DEC`",
                Self::Weekday(_) => " or `MON` to `SUN`",
                _ => "",
            };
            let problem = match text {
                "" => "a value is missing".to_owned(),
                _ => format!("{} is no {}", quoted(text), self.name()),
            };
            format!("{problem}; write {} to {}{names}", range.start(), range.end())
        })
    }

    /// Asks the `cron` crate, which knows the short and the long spellings.
    fn named(self, name: &str) -> Option<u32> {
        if !name.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return None;
        }
        let read =
            |month: &str, weekday: &str| cron::Schedule::from_str(&format!("* * * * {month} {weekday}")).ok();
        match self {
            _ if name.is_empty() => None,
            Self::Month => read(name, "*")?.months().iter().next(),
            Self::Weekday(dialect) => {
                let sunday_is_one = read("*", name)?.days_of_week().iter().next()?;
                Some(match dialect {
                    Dialect::Quartz => sunday_is_one,
                    Dialect::Spring if sunday_is_one == 1 => 7,
                    _ => sunday_is_one - 1,
                })
            }
            _ => None,
        }
    }

    /// The values of `*`, `a`, `a-b`, or one of these with `/step`.
    pub fn values(self, item: &str) -> Result<impl Iterator<Item = u32>, String> {
        let (span, step) = match item.split_once('/') {
            Some((span, step)) => (span, Some(self.step(step)?)),
            None => (item, None),
        };
        let spring_weekday = self == Self::Weekday(Dialect::Spring);
        let (min, max) = self.range().into_inner();
        let is_wild = span == "*" || span == "?" && matches!(self, Self::Day | Self::Weekday(_));
        let (start, mut end) = if is_wild {
            (if spring_weekday { 1 } else { min }, max)
        } else if let Some((start, end)) = span.split_once('-') {
            let start = self.value(start)?;
            (if spring_weekday { start % 7 } else { start }, self.value(end)?)
        } else if span.is_empty() && step.is_some() {
            return Err(format!("a step needs a start; write `*{item}`"));
        } else {
            let start = self.value(span)?;
            (start, if step.is_some() { max } else { start })
        };
        if end < start {
            if self == Self::Year {
                return Err(format!("the years run backwards; write `{end}-{start}`"));
            }
            end += self.cycle();
        }
        Ok((start..=end).step_by(step.unwrap_or(1) as usize).map(move |value| self.wrap(value)))
    }

    fn step(self, text: &str) -> Result<u32, String> {
        let cycle = self.cycle();
        match number(text) {
            Some(step) if (1..=cycle).contains(&step) => Ok(step),
            // `*/90` looks like "every 90 minutes" and would fire hourly.
            Some(step) if step > cycle => Err(format!(
                "a step cannot be over {cycle}, since the field starts over by then; for a longer period use `fixed_rate`"
            )),
            _ => Err(format!("{} is no step; write 1 to {cycle} after the `/`", quoted(text))),
        }
    }
}

/// Digits only: `str::parse` alone would also take a sign.
pub(crate) fn number(text: &str) -> Option<u32> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}
