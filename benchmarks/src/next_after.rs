//! The next firing of an expression, beside the `cron` and `croner` crates.

use std::{hint::black_box, str::FromStr, time::Instant};

use anyhow::{Result, bail};
use scheduled_runtime::{
    cron::Cron,
    jiff::{Timestamp, tz::TimeZone},
};

use crate::harness::{self, Figures};

const EXPRESSIONS: [&str; 6] = [
    "* * * * * *",
    "0 */5 * * * *",
    "0 0 9 * * MON-FRI",
    "0 30 2 * * *",
    "0 0 0 1 * *",
    "15 10,40 8-18 * MAR-OCT *",
];

pub fn compare() -> Result<()> {
    for zone in ["UTC", "America/New_York"] {
        let sides = harness::compare(&["scheduled", "cron", "croner"], |side| {
            harness::own_program(&["next_after", side, zone])
        })?;
        harness::table(zone, &sides, &["ns a call"]);
        let time = |index: usize| sides[index].get("ns a call").median;
        harness::at_least("times faster than the best peer", time(1).min(time(2)) / time(0), 2.0);
        println!();
    }
    Ok(())
}

pub fn measure(arguments: &[&str]) -> Result<Figures> {
    let nanos = match *arguments {
        ["scheduled", zone] => {
            let zone = TimeZone::get(zone)?;
            time(
                |text| text.parse::<Cron>().unwrap(),
                |second| Timestamp::from_second(second).unwrap(),
                |cron, after| cron.next_after(*after, &zone),
            )
        }
        [side, "UTC"] => peer(side, &chrono::Utc),
        [side, zone] => peer(side, &chrono_tz::Tz::from_str(zone)?),
        _ => bail!("expected a side and a zone"),
    };
    Ok(harness::figures([("ns a call", nanos)]))
}

fn peer<Z: chrono::TimeZone>(side: &str, zone: &Z) -> f64 {
    let instant = |second| zone.timestamp_opt(second, 0).unwrap();
    match side {
        "cron" => time(
            |text| cron::Schedule::from_str(text).unwrap(),
            instant,
            |cron, after| cron.after(after).next(),
        ),
        _ => time(
            |text| croner::Cron::from_str(text).unwrap(),
            instant,
            |cron, after| cron.find_next_occurrence(after, false).ok(),
        ),
    }
}

fn time<C, T, N>(
    parse: impl Fn(&str) -> C,
    instant: impl Fn(i64) -> T,
    next: impl Fn(&C, &T) -> Option<N>,
) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    let instants: Vec<T> = (0..50_000).map(|_| instant(random.i64(1_790_000_000..1_950_000_000))).collect();
    let crons = EXPRESSIONS.map(parse);
    let start = Instant::now();
    for cron in &crons {
        instants.iter().for_each(|after| assert!(black_box(next(cron, after)).is_some()));
    }
    start.elapsed().as_nanos() as f64 / (crons.len() * instants.len()) as f64
}
