//! An expression as sets, and the search for its next match on a clock with no zone.

use std::ops::RangeInclusive;

use jiff::{Timestamp, civil::Date, tz::Offset};

use crate::{
    bits::{self, first_from},
    days::{MonthDays, MonthShape, Weekdays},
};

pub(crate) const DAY: i64 = 86_400;
pub(crate) const YEARS: RangeInclusive<u32> = 1970..=2099;

/// Every month shape recurs within 40 years, so a longer search finds nothing new.
const CALENDAR_CYCLE: i16 = 41;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Pattern {
    pub seconds: u64,
    pub minutes: u64,
    pub hours: u32,
    pub month_days: MonthDays,
    pub months: u16,
    pub weekdays: Weekdays,
    /// Ascending; `None` is every year.
    pub years: Option<Box<[i16]>>,
    /// One day field matching is enough, as in Unix.
    pub either_day: bool,
    pub fixed_time: bool,
}

impl Pattern {
    /// The first match at or after `from`. Both count seconds from local midnight of 1970-01-01.
    pub fn next_from(&self, from: i64) -> Option<i64> {
        let today = from.div_euclid(DAY);
        let later_today = self.next_time_from(from.rem_euclid(DAY) as u32);
        let day = self.next_day_from(today + i64::from(later_today.is_none()))?;
        let time = if day == today { later_today } else { self.next_time_from(0) };
        Some(day * DAY + i64::from(time?))
    }

    fn next_time_from(&self, time: u32) -> Option<u32> {
        let (hour, minute, second) = split(time);
        let first_second = self.seconds.trailing_zeros();
        if bits::contains(self.hours, hour) {
            if bits::contains(self.minutes, minute)
                && let Some(second) = first_from(self.seconds, second)
            {
                return Some(join(hour, minute, second));
            }
            if let Some(minute) = first_from(self.minutes, minute + 1) {
                return Some(join(hour, minute, first_second));
            }
        }
        let hour = first_from(self.hours, hour + 1)?;
        Some(join(hour, self.minutes.trailing_zeros(), first_second))
    }

    /// How many times match after `time` up to the end of its minute, hour or day (`unit`, in
    /// seconds), and the last time that can match in that unit.
    pub fn rest_of_unit(&self, time: u32, unit: i64) -> (u64, u32) {
        let (mut hour, mut minute, second) = split(time);
        let per_minute = u64::from(self.seconds.count_ones());
        let per_hour = per_minute * u64::from(self.minutes.count_ones());
        let mut count = bits::count_above(self.seconds, second);
        if unit > 60 {
            count += per_minute * bits::count_above(self.minutes, minute);
            minute = self.minutes.ilog2();
        }
        if unit > 3600 {
            count += per_hour * bits::count_above(self.hours, hour);
            hour = self.hours.ilog2();
        }
        (count, join(hour, minute, self.seconds.ilog2()))
    }

    fn next_day_from(&self, from: i64) -> Option<i64> {
        if self.is_daily() {
            return Some(from);
        }
        let midnight = Timestamp::from_second((from * DAY).max(Timestamp::MIN.as_second())).ok()?;
        let date = Offset::UTC.to_datetime(midnight).date();
        let (mut year, mut month, mut day) = (date.year(), date.month(), date.day() as u32);
        let mut month_start = from - i64::from(day - 1);
        let last_year = match &self.years {
            Some(years) => *years.last()?,
            None => year + CALENDAR_CYCLE,
        };
        while year <= last_year {
            let length = Date::new(year, month, 1).ok()?.days_in_month() as u32;
            if bits::contains(self.months, month as u32) && self.has_year(year) {
                // 1970-01-01 was a Thursday.
                let first_weekday = (month_start + 4).rem_euclid(7) as u32;
                let days = self.days_within(MonthShape { length, first_weekday });
                if let Some(day) = first_from(days, day) {
                    return Some(month_start + i64::from(day - 1));
                }
            }
            month_start += i64::from(length);
            (year, month, day) = if month == 12 { (year + 1, 1, 1) } else { (year, month + 1, 1) };
        }
        None
    }

    fn is_daily(&self) -> bool {
        self.every_day() && self.every_month() && self.years.is_none()
    }

    pub fn every_day(&self) -> bool {
        let days = self.month_days.plain == crate::days::EVERY_DAY;
        let weekdays = self.weekdays.plain == crate::days::EVERY_WEEKDAY;
        if self.either_day { days || weekdays } else { days && weekdays }
    }

    pub fn every_month(&self) -> bool {
        self.months.count_ones() == 12
    }

    fn has_year(&self, year: i16) -> bool {
        self.years.as_ref().is_none_or(|years| years.binary_search(&year).is_ok())
    }

    fn days_within(&self, month: MonthShape) -> u32 {
        let (days, weekdays) = (self.month_days.within(month), self.weekdays.within(month));
        if self.either_day { days | weekdays } else { days & weekdays }
    }
}

fn split(time: u32) -> (u32, u32, u32) {
    (time / 3600, time / 60 % 60, time % 60)
}

fn join(hour: u32, minute: u32, second: u32) -> u32 {
    hour * 3600 + minute * 60 + second
}
