//! Any text is refused or gives a description, and firings that move forward.
#![no_main]

use scheduled_runtime::{
    cron::{Cron, Dialect},
    jiff::{Timestamp, tz::TimeZone},
};

libfuzzer_sys::fuzz_target!(|input: (i64, &str)| {
    let (second, text) = input;
    let zone =
        TimeZone::get(["UTC", "America/New_York", "Pacific/Apia"][second.rem_euclid(3) as usize]).unwrap();
    let after = Timestamp::from_second(second % 250_000_000_000).unwrap();
    let readings =
        [Dialect::Spring, Dialect::Quartz, Dialect::Unix].map(|dialect| Cron::parse_as(text, dialect));
    for cron in readings.into_iter().chain([text.parse()]).flatten() {
        assert!(!cron.describe().is_empty());
        if let Some(next) = cron.next_after(after, &zone) {
            assert!(next > after);
            assert_eq!(
                cron.firings_between(after, next, &zone).map(|found| (found.count, found.last)),
                Some((1, next))
            );
        }
    }
});
