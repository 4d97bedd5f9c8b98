//! Answers recorded from Spring, Quartz and cronsim, and our own wording.

use jiff::{Timestamp, tz::TimeZone};
use scheduled_cron::{Cron, Dialect};

fn check_rows(table: &str, dialect: Dialect, rows: usize) {
    let mut wrong = Vec::new();
    for row in table.lines().skip(1) {
        let [text, zone, after, expected] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("bad row: {row}")
        };
        let zone = TimeZone::get(zone).unwrap();
        let answer = match Cron::parse_as(text, dialect) {
            Err(_) => "invalid".to_owned(),
            Ok(cron) => {
                let first = cron.next_after(after.parse().unwrap(), &zone);
                let firings = std::iter::successors(first, |last| cron.next_after(*last, &zone));
                let firings: Vec<String> = firings.take(5).map(|time| time.to_string()).collect();
                if firings.is_empty() { "never".to_owned() } else { firings.join(",") }
            }
        };
        if answer != expected {
            wrong.push(format!("{row}\n    got {answer}"));
        }
    }
    assert_eq!(table.lines().count() - 1, rows);
    assert!(wrong.is_empty(), "{} rows differ:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn agrees_with_spring() {
    check_rows(include_str!("cases/spring.tsv"), Dialect::Spring, 1500);
}

#[test]
fn agrees_with_quartz() {
    check_rows(include_str!("cases/quartz.tsv"), Dialect::Quartz, 1500);
}

#[test]
fn agrees_with_cronsim() {
    check_rows(include_str!("cases/unix.tsv"), Dialect::Unix, 1500);
}

#[test]
fn follows_debian_cron_through_daylight_saving() {
    check_rows(include_str!("cases/dst.tsv"), Dialect::Spring, 300);
}

fn refusal(text: &str) -> String {
    text.parse::<Cron>().unwrap_err().to_string()
}

#[test]
fn the_automatic_dialect_shows_both_readings_of_a_numbered_weekday() {
    assert_eq!(
        refusal("0 0 9 * * 1-5"),
        "weekday `1-5` is Monday to Friday in Spring and Monday to Thursday and Sunday in Quartz\n\
         write `MON-FRI` or `MON-THU,SUN`, or add `dialect = \"spring\"` or `dialect = \"quartz\"`"
    );
    assert!(refusal("0 15 10 ? * 6L").starts_with(
        "weekday `6L` is the last Saturday in Spring and the last Friday in Quartz\nwrite `SATL` or `FRIL`"
    ));
    for text in ["0 0 9 * * */2", "0 0 9 * * MON/2", "0 0 9 ? * 2#1", "0 0 9 * * 7"] {
        assert!(refusal(text).contains("in Quartz"), "{text}");
    }
}

#[test]
fn the_automatic_dialect_accepts_what_has_one_meaning() {
    for (text, words) in [
        ("0 9 * * 1-5", "at 09:00 on Monday to Friday"),
        ("0 0 9 * * 0", "at 09:00 on Sunday"),
        ("0 0 9 * * 1-7", "at 09:00 every day"),
        ("0 0 9 ? * L", "at 09:00 on Saturday"),
        ("0 0 9 ? * 1 *", "at 09:00 on Sunday"),
        ("  0\t0 9 * * friday-Sun ", "at 09:00 on Friday to Sunday"),
    ] {
        assert_eq!(text.parse::<Cron>().unwrap().describe(), words, "{text}");
    }
}

#[test]
fn describes_each_form() {
    for (text, words) in [
        ("* * * * * *", "every second"),
        ("*/2 * * * * *", "every 2 seconds"),
        ("*/25 * * * * *", "at seconds 0, 25 and 50 of every minute"),
        ("* * * * *", "every minute"),
        ("*/15 9-17 * * MON-FRI", "every 15 minutes during hours 9 to 17 on Monday to Friday"),
        ("@hourly", "every hour"),
        ("0 0 */2 * * *", "every 2 hours"),
        ("0 0 9-17 * * *", "at the start of hours 9 to 17"),
        ("0 30 */2 * * *", "at minute 30 of every 2nd hour"),
        ("*/10 0 9 * * *", "at 09:00:00, 09:00:10, 09:00:20, 09:00:30, 09:00:40 and 09:00:50 every day"),
        ("* 0 * * * *", "every second during minute 0 of every hour"),
        ("@yearly", "at 00:00 on the 1st of the month in January"),
        (
            "0 0 0 L-2,LW,15W * *",
            "at 00:00 on the 3rd-last day, the weekday nearest the 15th and the last weekday of the month",
        ),
        ("0 0 0 13 * FRI", "at 00:00 on the 13th of the month if it falls on Friday"),
        ("0 0 13 * FRI", "at 00:00 on the 13th of the month and also on Friday"),
        (
            "0 0 6 ? NOV-FEB MON#2 2030-2032",
            "at 06:00 on the second Monday of the month in January, February, November and December in 2030 to 2032",
        ),
    ] {
        let described = text.parse::<Cron>().unwrap().describe();
        assert_eq!(described, words, "{text}");
    }
}

#[test]
fn errors_name_the_field_and_the_fix() {
    assert_eq!(refusal("0 0 25 * * *"), "in the hour field `25`, `25` is no hour; write 0 to 23");
    assert_eq!(refusal("/5 * * * *"), "in the minute field `/5`, a step needs a start; write `*/5`");
    assert_eq!(refusal("@weakly"), "`@weakly` is not a cron shorthand; did you mean `@weekly`?");
    assert!(refusal("*/90 * * * *").contains("use `fixed_rate`"));
    assert!(refusal("0 ** * * *").contains("the hour field"));
    assert!(refusal("0 0").contains("has 2 fields"));
}

#[test]
fn refuses_more_than_1024_bytes() {
    let padded = |bytes: usize| format!("{:0>width$} * * * *", 1, width = bytes - 8);
    assert!(padded(1024).parse::<Cron>().is_ok());
    assert!(refusal(&padded(1025)).contains("the limit is 1024"));
}

#[test]
fn the_ends_of_time_have_an_answer() {
    let zone = TimeZone::get("America/New_York").unwrap();
    for text in ["* * * * * *", "0 0 2 29 2 *"] {
        let cron: Cron = text.parse().unwrap();
        assert_eq!(cron.next_after(Timestamp::MAX, &zone), None);
        assert!(cron.next_after(Timestamp::constant(-377_000_000_000, 0), &zone).is_some());
        assert!(cron.next_after(Timestamp::MIN, &TimeZone::UTC).is_some());
    }
}
