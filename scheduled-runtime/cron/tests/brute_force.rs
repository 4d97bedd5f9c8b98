//! Generated expressions against a matcher that tries every minute and shares no code with the search.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime, Weekday},
    tz::{AmbiguousOffset, TimeZone},
};
use proptest::{prelude::*, test_runner::RngSeed};
use scheduled_cron::{Cron, Dialect};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const HORIZON: SignedDuration = SignedDuration::from_hours(45 * 24);
const ZONES: [&str; 7] = [
    "UTC",
    "America/New_York",
    "Europe/London",
    "Australia/Lord_Howe",
    "America/Santiago",
    "Pacific/Apia",
    "Antarctica/Troll",
];
const NAMES: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

/// A field's text, and the values that it means.
#[derive(Clone, Debug)]
struct Plain(String, Vec<i8>);

fn plain(min: i8, max: i8) -> impl Strategy<Value = Plain> {
    let item =
        (0..4, min..=max, min..=max, 1..=max as usize).prop_map(move |(form, a, b, step)| match form {
            0 => Plain(a.to_string(), vec![a]),
            1 => Plain(format!("*/{step}"), (min..=max).step_by(step).collect()),
            2 => Plain(format!("{a}/{step}"), (a..=max).step_by(step).collect()),
            _ if a <= b => Plain(format!("{a}-{b}/{step}"), (a..=b).step_by(step).collect()),
            _ => Plain(format!("{a}-{b}/{step}"), (a..=max).chain(min..=b).step_by(step).collect()),
        });
    let list = prop::collection::vec(item, 1..3).prop_map(|items| {
        let texts: Vec<&str> = items.iter().map(|item| item.0.as_str()).collect();
        Plain(texts.join(","), items.iter().flat_map(|item| item.1.clone()).collect())
    });
    prop_oneof![1 => Just(Plain("*".into(), (min..=max).collect())), 3 => list]
}

#[derive(Clone, Debug)]
enum Day {
    Any,
    Plain(Plain),
    BeforeLast(i8),
    Workday(i8),
    WorkdayBeforeLast(i8),
    On(usize),
    Last(usize),
    Nth(usize, i8),
}

impl Day {
    fn text(&self) -> String {
        match self {
            Day::Any => "*".into(),
            Day::Plain(plain) => plain.0.clone(),
            Day::BeforeLast(n) => format!("L-{n}"),
            Day::Workday(n) => format!("{n}W"),
            Day::WorkdayBeforeLast(n) => format!("L-{n}W"),
            Day::On(day) => NAMES[*day].into(),
            Day::Last(day) => format!("{}L", NAMES[*day]),
            Day::Nth(day, n) => format!("{}#{n}", NAMES[*day]),
        }
    }

    fn matches(&self, date: Date) -> bool {
        let length = date.days_in_month();
        let is = |day: &usize| date.weekday().to_sunday_zero_offset() as usize == *day;
        let nearest_workday = |target: i8| {
            let works = |day: &i8| {
                !matches!(
                    date.with().day(*day).build().unwrap().weekday(),
                    Weekday::Saturday | Weekday::Sunday
                )
            };
            (1..=length).contains(&target)
                && (1..=length).filter(works).min_by_key(|day| (day - target).abs()) == Some(date.day())
        };
        match self {
            Day::Any => true,
            Day::Plain(plain) => plain.1.contains(&date.day()),
            Day::BeforeLast(n) => date.day() == length - n,
            Day::Workday(n) => nearest_workday(*n),
            Day::WorkdayBeforeLast(n) => nearest_workday(length - n),
            Day::On(day) => is(day),
            Day::Last(day) => is(day) && date.day() + 7 > length,
            Day::Nth(day, n) => is(day) && (date.day() + 6) / 7 == *n,
        }
    }
}

#[derive(Clone, Debug)]
struct Expression {
    dialect: Dialect,
    minute: Plain,
    hour: Plain,
    day: Day,
    weekday: Day,
}

impl Expression {
    fn cron(&self) -> Cron {
        let second = if self.dialect == Dialect::Unix { "" } else { "0" };
        let text = format!(
            "{second} {} {} {} * {}",
            self.minute.0,
            self.hour.0,
            self.day.text(),
            self.weekday.text()
        );
        Cron::parse_as(&text, self.dialect).unwrap()
    }

    fn matches(&self, time: DateTime) -> bool {
        self.minute.1.contains(&time.minute()) && self.hour.1.contains(&time.hour()) && {
            let (day, weekday) = (self.day.matches(time.date()), self.weekday.matches(time.date()));
            let either = self.dialect == Dialect::Unix
                && !self.day.text().starts_with('*')
                && !self.weekday.text().starts_with('*');
            if either { day || weekday } else { day && weekday }
        }
    }

    fn fires(&self, at: Timestamp, zone: &TimeZone) -> bool {
        let local = zone.to_datetime(at);
        if self.minute.0.starts_with('*') || self.hour.0.starts_with('*') {
            return self.matches(local);
        }
        let repeated = || matches!(zone.to_ambiguous_timestamp(local).offset(), AmbiguousOffset::Fold { after, .. } if after == zone.to_offset(at));
        let mut skipped =
            std::iter::successors(Some(zone.to_datetime(at - MINUTE) + MINUTE), |time| Some(*time + MINUTE))
                .take_while(|time| *time < local);
        self.matches(local) && !repeated() || skipped.any(|time| self.matches(time))
    }
}

fn expression() -> impl Strategy<Value = Expression> {
    let day = prop_oneof![
        6 => Just(Day::Any),
        2 => plain(1, 31).prop_map(Day::Plain),
        1 => (0..=30i8).prop_map(Day::BeforeLast),
        1 => (1..=31i8).prop_map(Day::Workday),
        1 => (0..=30i8).prop_map(Day::WorkdayBeforeLast),
    ];
    let weekday = prop_oneof![
        6 => Just(Day::Any),
        1 => (0..7usize).prop_map(Day::On),
        1 => (0..7usize).prop_map(Day::Last),
        1 => (0..7usize, 1..=5i8).prop_map(|(day, n)| Day::Nth(day, n)),
    ];
    let dialect = prop::sample::select(vec![Dialect::Spring, Dialect::Quartz, Dialect::Unix]);
    (dialect, plain(0, 59), plain(0, 23), day, weekday).prop_map(|(dialect, minute, hour, day, weekday)| {
        let weekday = if dialect == Dialect::Quartz && !matches!(day, Day::Any) { Day::Any } else { weekday };
        Expression { dialect, minute, hour, day, weekday }
    })
}

/// A whole minute from a day before to two hours after a change of offset, where the zone has one.
fn near_a_change() -> impl Strategy<Value = (TimeZone, Timestamp)> {
    (prop::sample::select(&ZONES[..]), 0..400i64, prop_oneof![-1440..120i32, -120..120i32]).prop_map(
        |(name, month, minutes)| {
            let zone = TimeZone::get(name).unwrap();
            let base = Timestamp::from_second(1_293_840_000 + month * 30 * 86_400).unwrap();
            let change = zone
                .following(base)
                .next()
                .map_or(base, |change| change.timestamp().round(jiff::Unit::Minute).unwrap());
            (zone, change + MINUTE * minutes)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn next_after_finds_what_trying_every_minute_finds(expression in expression(), (zone, start) in near_a_change()) {
        let cron = expression.cron();
        let minutes = std::iter::successors(Some(start + MINUTE), |at| Some(*at + MINUTE)).take_while(|at| *at < start + HORIZON);
        let expected: Vec<_> = minutes.filter(|at| expression.fires(*at, &zone)).take(8).collect();
        let firings = std::iter::successors(cron.next_after(start, &zone), |at| cron.next_after(*at, &zone));
        let found: Vec<_> = firings.take_while(|at| *at < start + HORIZON).take(8).collect();
        prop_assert_eq!(found, expected, "{}", cron);
    }

    #[test]
    fn counting_agrees_with_stepping(second in plain(0, 59), minute in plain(0, 59), hour in plain(0, 23), (zone, start) in near_a_change(), seconds in 0..200_000i64) {
        let cron: Cron = format!("{} {} {} * * *", second.0, minute.0, hour.0).parse().unwrap();
        let until = start + SignedDuration::from_secs(seconds);
        let firings = std::iter::successors(cron.next_after(start, &zone), |at| cron.next_after(*at, &zone));
        let expected = (1..).zip(firings.take_while(|at| *at <= until)).last();
        prop_assert_eq!(cron.firings_between(start, until, &zone).map(|found| (found.count, found.last)), expected);
    }

    #[test]
    fn no_text_panics(text in "[-0-9*?/,#LWa-z@é ]{0,40}") {
        if let Err(error) = text.parse::<Cron>().map(|cron| cron.describe()) {
            prop_assert!(!error.to_string().is_empty());
        }
    }
}
