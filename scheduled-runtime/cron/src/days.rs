//! Which days of a month the two day fields select.

use crate::bits::members;

pub(crate) const EVERY_DAY: u32 = !1;
pub(crate) const EVERY_WEEKDAY: u8 = 0x7f;

/// The day-of-month field.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct MonthDays {
    /// `n`
    pub plain: u32,
    /// `L-n`, with `L` as 0
    pub before_last: u32,
    /// `nW`
    pub workday_near: u32,
    /// `L-nW`, with `LW` as 0
    pub workday_near_before_last: u32,
}

/// The weekday field. Bit 0 is Sunday.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Weekdays {
    /// `n`
    pub plain: u8,
    /// `nL`
    pub last: u8,
    /// `n#1` to `n#5`
    pub nth: [u8; 5],
}

/// All that decides which days of a month match.
#[derive(Clone, Copy)]
pub(crate) struct MonthShape {
    pub length: u32,
    /// Of day 1; Sunday is 0.
    pub first_weekday: u32,
}

impl MonthShape {
    pub fn all() -> impl Iterator<Item = Self> {
        (28..=31).flat_map(|length| (0..7).map(move |first_weekday| Self { length, first_weekday }))
    }

    fn days(self) -> u32 {
        u32::MAX >> (31 - self.length) & EVERY_DAY
    }

    /// The days that fall on one of `weekdays`.
    fn days_on(self, weekdays: u8) -> u32 {
        const FIVE_WEEKS: u64 = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28;
        let two_weeks = u64::from(weekdays) * (1 | 1 << 7);
        let first_week = two_weeks >> self.first_weekday & 0x7f;
        ((first_week * FIVE_WEEKS) << 1) as u32 & self.days()
    }

    /// The Monday to Friday nearest to `day`, never in another month.
    fn workday_near(self, day: u32) -> u32 {
        match (self.first_weekday + day - 1) % 7 {
            6 if day == 1 => 3,
            6 => day - 1,
            0 if day == self.length => day - 2,
            0 => day + 1,
            _ => day,
        }
    }

    fn counted_from_end(self, distances: u32) -> u32 {
        distances.reverse_bits() >> (31 - self.length) & EVERY_DAY
    }
}

impl MonthDays {
    pub fn within(&self, month: MonthShape) -> u32 {
        let exact = self.plain & month.days() | month.counted_from_end(self.before_last);
        let near = self.workday_near & month.days() | month.counted_from_end(self.workday_near_before_last);
        members(near).fold(exact, |days, day| days | 1 << month.workday_near(day))
    }
}

impl Weekdays {
    pub fn within(&self, month: MonthShape) -> u32 {
        let mut days = month.days_on(self.plain);
        if self.last != 0 || self.nth != [0; 5] {
            days |= month.days_on(self.last) & 0x7f << (month.length - 6);
            for (week, &weekdays) in self.nth.iter().enumerate() {
                days |= month.days_on(weekdays) & 0x7f << (7 * week + 1);
            }
        }
        days
    }
}
