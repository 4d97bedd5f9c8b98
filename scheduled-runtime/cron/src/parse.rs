//! From text to a [`Pattern`].

use crate::{
    Dialect,
    days::{MonthDays, MonthShape, Weekdays},
    describe,
    field::{Field, number},
    pattern::Pattern,
    wording::{did_you_mean, quoted},
};

const MAX_BYTES: usize = 1024;

const SHORTHANDS: [(&str, &str); 7] = [
    ("@YEARLY", "0 0 0 1 1 *"),
    ("@ANNUALLY", "0 0 0 1 1 *"),
    ("@MONTHLY", "0 0 0 1 * *"),
    ("@WEEKLY", "0 0 0 * * 0"),
    ("@DAILY", "0 0 0 * * *"),
    ("@MIDNIGHT", "0 0 0 * * *"),
    ("@HOURLY", "0 0 * * * *"),
];

pub(crate) fn expression(text: &str, dialect: Option<Dialect>) -> Result<Pattern, String> {
    if text.len() > MAX_BYTES {
        return Err(format!(
            "the cron expression has {} bytes and the limit is {MAX_BYTES}; shorten its lists with ranges or steps",
            text.len()
        ));
    }
    let text = text.trim().to_ascii_uppercase();
    if text.starts_with('@') {
        return shorthand(&text);
    }
    let fields: Vec<&str> = text.split_whitespace().collect();
    match (dialect, &fields[..]) {
        (None | Some(Dialect::Unix), &[minute, hour, day, month, weekday]) => {
            read(["0", minute, hour, day, month, weekday, "*"], Dialect::Unix)
        }
        (None | Some(Dialect::Quartz), &[second, minute, hour, day, month, weekday, year]) => {
            read([second, minute, hour, day, month, weekday, year], Dialect::Quartz)
        }
        (None | Some(Dialect::Spring | Dialect::Quartz), &[second, minute, hour, day, month, weekday]) => {
            let fields = [second, minute, hour, day, month, weekday, "*"];
            dialect.map_or_else(|| spring_or_quartz(fields), |dialect| read(fields, dialect))
        }
        _ => Err(wrong_field_count(fields.len(), dialect)),
    }
}

fn shorthand(name: &str) -> Result<Pattern, String> {
    if let Some((_, long)) = SHORTHANDS.iter().find(|(short, _)| *short == name) {
        return expression(long, Some(Dialect::Spring));
    }
    let name = name.to_lowercase();
    let fix = if name == "@reboot" {
        "for one run at start-up write `initial_delay_ms = 0`".to_owned()
    } else if name.starts_with("@every") {
        "for an interval use `fixed_rate`".to_owned()
    } else {
        did_you_mean(&name, &SHORTHANDS.map(|(short, _)| short.to_lowercase()))
    };
    Err(format!("{} is not a cron shorthand; {fix}", quoted(&name)))
}

fn wrong_field_count(found: usize, dialect: Option<Dialect>) -> String {
    let wanted = match dialect {
        Some(Dialect::Unix) => "Unix takes 5: minute hour day month weekday",
        Some(Dialect::Spring) => "Spring takes 6: second minute hour day month weekday",
        Some(Dialect::Quartz) => "Quartz takes 6 or 7: second minute hour day month weekday [year]",
        None => {
            "write 5, 6 or 7: [second] minute hour day month weekday [year], such as `0 30 9 * * MON-FRI`"
        }
    };
    format!("the cron expression has {found} field{}; {wanted}", if found == 1 { "" } else { "s" })
}

/// Accepts six fields unless both dialects can read them and disagree.
fn spring_or_quartz(fields: [&str; 7]) -> Result<Pattern, String> {
    let text = fields[5];
    if is_open(text) {
        return read(fields, Dialect::Spring);
    }
    match (read(fields, Dialect::Spring), read(fields, Dialect::Quartz)) {
        (Ok(Pattern { weekdays: spring, .. }), Ok(Pattern { weekdays: quartz, .. }))
            if spring != quartz
                && MonthShape::all().any(|month| spring.within(month) != quartz.within(month)) =>
        {
            Err(format!(
                "weekday `{text}` is {} in Spring and {} in Quartz\n\
                 write `{}` or `{}`, or add `dialect = \"spring\"` or `dialect = \"quartz\"`",
                describe::weekdays(&spring),
                describe::weekdays(&quartz),
                describe::weekday_field(&spring),
                describe::weekday_field(&quartz),
            ))
        }
        (Ok(pattern), _) | (_, Ok(pattern)) => Ok(pattern),
        (Err(error), Err(_)) => Err(error),
    }
}

fn is_open(field: &str) -> bool {
    field == "*" || field == "?"
}

fn read(fields: [&str; 7], dialect: Dialect) -> Result<Pattern, String> {
    let [second, minute, hour, day, month, weekday, year] = fields;
    let starts_wild = |field: &str| field.starts_with(['*', '?']);
    let pattern = Pattern {
        seconds: set(Field::Second, second)?,
        minutes: set(Field::Minute, minute)?,
        hours: set(Field::Hour, hour)? as u32,
        month_days: list(Field::Day, day, add_month_day)?,
        months: set(Field::Month, month)? as u16,
        weekdays: list(Field::Weekday(dialect), weekday, |days, item| add_weekday(days, item, dialect))?,
        years: (year != "*").then(|| years(year)).transpose()?,
        either_day: dialect == Dialect::Unix && !starts_wild(day) && !starts_wild(weekday),
        fixed_time: !starts_wild(minute) && !starts_wild(hour),
    };
    if dialect == Dialect::Quartz && !is_open(day) && !is_open(weekday) {
        return Err(format!(
            "Quartz cannot restrict both the day (`{day}`) and the weekday (`{weekday}`); write `?` for one of them"
        ));
    }
    Ok(pattern)
}

/// Folds a field's comma-separated items, and names the field in any error.
fn list<T: Default>(
    field: Field,
    text: &str,
    add: impl Fn(&mut T, &str) -> Result<(), String>,
) -> Result<T, String> {
    let mut union = T::default();
    for item in text.split(',') {
        add(&mut union, item)
            .map_err(|problem| format!("in the {} field {}, {problem}", field.name(), quoted(text)))?;
    }
    Ok(union)
}

fn item_set(field: Field, item: &str) -> Result<u64, String> {
    Ok(field.values(item)?.fold(0, |set, value| set | 1 << value))
}

fn set(field: Field, text: &str) -> Result<u64, String> {
    list(field, text, |set, item| item_set(field, item).map(|more| *set |= more))
}

fn years(text: &str) -> Result<Box<[i16]>, String> {
    let mut years = list(Field::Year, text, |years: &mut Vec<i16>, item| {
        years.extend(Field::Year.values(item)?.map(|year| year as i16));
        Ok(())
    })?;
    years.sort_unstable();
    years.dedup();
    Ok(years.into())
}

fn add_month_day(days: &mut MonthDays, item: &str) -> Result<(), String> {
    let workday = item.strip_suffix('W');
    let day = workday.unwrap_or(item);
    let distance = match day.strip_prefix("L-") {
        Some(distance) => {
            Some(number(distance).filter(|days| *days <= 30).ok_or("`L-` takes a number of days, up to 30")?)
        }
        None => (day == "L").then_some(0),
    };
    match (distance, workday) {
        (Some(distance), Some(_)) => days.workday_near_before_last |= 1 << distance,
        (Some(distance), None) => days.before_last |= 1 << distance,
        (None, Some(day)) => days.workday_near |= 1 << Field::Day.single(day)?,
        (None, None) => days.plain |= item_set(Field::Day, item)? as u32,
    }
    Ok(())
}

fn add_weekday(days: &mut Weekdays, item: &str, dialect: Dialect) -> Result<(), String> {
    const SATURDAY: u8 = 1 << 6;
    let field = Field::Weekday(dialect);
    if let Some((day, week)) = item.split_once('#') {
        let week = number(week).filter(|week| (1..=5).contains(week)).ok_or("`#` takes a week, 1 to 5")?;
        days.nth[week as usize - 1] |= 1 << field.single(day)?;
    } else if item == "L" {
        if dialect != Dialect::Quartz {
            return Err("`L` needs a day before it; write `FRIL` for the last Friday".to_owned());
        }
        days.plain |= SATURDAY;
    } else if let Some(day) = item.strip_suffix('L') {
        days.last |= 1 << field.single(day)?;
    } else {
        days.plain |= item_set(field, item)? as u8;
    }
    Ok(())
}
