//! A cron expression in words, with its next firings:
//! `cargo run --example explain -- "0 15 10 ? * FRIL" [zone] [spring|quartz|unix]`

use std::{error::Error, process::ExitCode};

use scheduled_runtime::{
    cron::Cron,
    jiff::{Timestamp, tz::TimeZone},
};

fn explain() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let expression = arguments.next().unwrap_or_else(|| "0 15 10 ? * FRIL".to_owned());
    let (mut zone, mut dialect) = (TimeZone::system(), None);
    for argument in arguments {
        match argument.parse() {
            Ok(named) => dialect = Some(named),
            Err(_) => zone = TimeZone::get(&argument)?,
        }
    }
    let cron: Cron =
        dialect.map_or_else(|| expression.parse(), |dialect| Cron::parse_as(&expression, dialect))?;

    println!("{cron}: {}", cron.describe());
    let first = cron.next_after(Timestamp::now(), &zone);
    if first.is_none() {
        println!("  no firing is to come");
    }
    for firing in std::iter::successors(first, |last| cron.next_after(*last, &zone)).take(5) {
        println!("  {}", firing.to_zoned_datetime(zone.clone()).strftime("%a %F %T %Z"));
    }
    Ok(())
}

fn main() -> ExitCode {
    explain().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
