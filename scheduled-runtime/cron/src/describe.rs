//! A [`Pattern`] in English.

use crate::{
    bits::members,
    days::{EVERY_DAY, EVERY_WEEKDAY, MonthDays, Weekdays},
    pattern::Pattern,
};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const WEEKS: [&str; 5] = ["first", "second", "third", "fourth", "fifth"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// More times of day than this read better field by field.
const MOST_LISTED_TIMES: u32 = 6;

pub(crate) fn pattern(pattern: &Pattern) -> String {
    let listed = listed_times(pattern);
    let mut words = listed.clone().unwrap_or_else(|| recurring_times(pattern));
    if !pattern.every_day() {
        words += &format!(" on {}", days(pattern));
    } else if listed.is_some() {
        words += " every day";
    }
    if !pattern.every_month() {
        words += &format!(
            " in {}",
            list(runs(members(pattern.months), " to ", |month| MONTHS[month as usize - 1].to_owned()))
        );
    }
    if let Some(years) = &pattern.years {
        words += &format!(" in {}", numbers(years.iter().map(|&year| year as u32)));
    }
    words
}

fn listed_times(pattern: &Pattern) -> Option<String> {
    let Pattern { hours, minutes, seconds, .. } = *pattern;
    if hours.count_ones() * minutes.count_ones() * seconds.count_ones() > MOST_LISTED_TIMES {
        return None;
    }
    let mut times = Vec::new();
    for hour in members(hours) {
        for minute in members(minutes) {
            times.extend(members(seconds).map(|second| match seconds {
                1 => format!("{hour:02}:{minute:02}"),
                _ => format!("{hour:02}:{minute:02}:{second:02}"),
            }));
        }
    }
    Some(format!("at {}", list(times)))
}

/// Names each field from the finest up, leaving out those that a finer one implies.
fn recurring_times(pattern: &Pattern) -> String {
    let fields = [
        ("second", pattern.seconds, 60),
        ("minute", pattern.minutes, 60),
        ("hour", pattern.hours.into(), 24),
    ];
    let mut words = String::new();
    let mut finer_repeats = false;
    for (unit, set, cycle) in fields {
        let step = even_step(set, cycle);
        if words.is_empty() && set == 1 && unit != "hour" || finer_repeats && step == Some(1) {
            continue;
        }
        let plural = if set.count_ones() == 1 { "" } else { "s" };
        let values = numbers(members(set));
        words += &match (words.is_empty(), step) {
            (true, Some(1)) => format!("every {unit}"),
            (true, Some(step)) => format!("every {step} {unit}s"),
            (true, None) if unit == "hour" => format!("at the start of hour{plural} {values}"),
            (true, None) => format!("at {unit}{plural} {values}"),
            (false, Some(1)) => format!(" of every {unit}"),
            (false, Some(step)) => format!(" of every {} {unit}", ordinal(step)),
            (false, None) if finer_repeats => format!(" during {unit}{plural} {values}"),
            (false, None) => format!(" of {unit}{plural} {values}"),
        };
        finer_repeats = step.is_some();
    }
    words
}

/// The step, if the set starts at 0 and keeps that spacing all the way round.
fn even_step(set: u64, cycle: u32) -> Option<u32> {
    let step = members(set).nth(1)?;
    (cycle.is_multiple_of(step) && members(set).eq((0..cycle).step_by(step as usize))).then_some(step)
}

fn days(pattern: &Pattern) -> String {
    let of_month = format!("{} of the month", month_days(&pattern.month_days));
    let mut of_week = weekdays(&pattern.weekdays);
    if pattern.weekdays.last != 0 || pattern.weekdays.nth != [0; 5] {
        of_week += " of the month";
    }
    if pattern.either_day {
        format!("{of_month} and also on {of_week}")
    } else if pattern.month_days.plain == EVERY_DAY {
        of_week
    } else if pattern.weekdays.plain == EVERY_WEEKDAY {
        of_month
    } else {
        format!("{of_month} if it falls on {}", of_week.replace(" and ", " or "))
    }
}

fn month_days(days: &MonthDays) -> String {
    let from_end = |distance| match distance {
        0 => "the last day".to_owned(),
        _ => format!("the {}-last day", ordinal(distance + 1)),
    };
    let mut parts = runs(members(days.plain), " to ", ordinal);
    if let Some(first) = parts.first_mut() {
        first.insert_str(0, "the ");
    }
    parts.extend(members(days.before_last).map(from_end));
    parts.extend(members(days.workday_near).map(|day| format!("the weekday nearest the {}", ordinal(day))));
    parts.extend(members(days.workday_near_before_last).map(|distance| match distance {
        0 => "the last weekday".to_owned(),
        _ => format!("the weekday nearest {}", from_end(distance)),
    }));
    list(parts)
}

pub(crate) fn weekdays(days: &Weekdays) -> String {
    let name = |day| WEEKDAYS[day as usize].to_owned();
    let mut parts = runs(from_monday(days.plain), " to ", name);
    for (week, &days) in WEEKS.iter().zip(&days.nth) {
        parts.extend(from_monday(days).map(|day| format!("the {week} {}", name(day))));
    }
    parts.extend(from_monday(days.last).map(|day| format!("the last {}", name(day))));
    list(parts)
}

/// The weekday field written with names, which every dialect reads alike.
pub(crate) fn weekday_field(days: &Weekdays) -> String {
    let name = |day| WEEKDAYS[day as usize][..3].to_uppercase();
    let mut items = runs(from_monday(days.plain), "-", name);
    for (week, &days) in (1..).zip(&days.nth) {
        items.extend(from_monday(days).map(|day| format!("{}#{week}", name(day))));
    }
    items.extend(from_monday(days.last).map(|day| format!("{}L", name(day))));
    items.join(",")
}

fn from_monday(weekdays: u8) -> impl Iterator<Item = u32> {
    members(weekdays >> 1 | (weekdays & 1) << 6)
}

fn numbers(values: impl Iterator<Item = u32>) -> String {
    list(runs(values, " to ", |value| value.to_string()))
}

/// Names each value, but only the ends of three or more in a row.
fn runs(values: impl Iterator<Item = u32>, between: &str, name: impl Fn(u32) -> String) -> Vec<String> {
    let values: Vec<u32> = values.collect();
    let mut parts = Vec::new();
    for run in values.chunk_by(|value, next| value + 1 == *next) {
        match *run {
            [first, _, .., last] => parts.push(format!("{}{between}{}", name(first), name(last))),
            _ => parts.extend(run.iter().map(|&value| name(value))),
        }
    }
    parts
}

fn list(mut parts: Vec<String>) -> String {
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

fn ordinal(number: u32) -> String {
    let suffix = match (number % 10, number / 10) {
        (_, 1) => "th",
        (1, _) => "st",
        (2, _) => "nd",
        (3, _) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}
