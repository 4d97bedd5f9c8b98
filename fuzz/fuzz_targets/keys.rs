//! Lines of `key=value`, with placeholders, are refused or read.
#![no_main]

use scheduled_cron::keys::{Keys, expand_placeholders};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let pair = |line: &str| {
        let (key, value) = line.split_once('=')?;
        Some((
            key.parse().ok()?,
            expand_placeholders(value, |name| name.strip_prefix('v').map(str::to_owned)).ok()?.into(),
        ))
    };
    let given: Vec<_> = text.lines().filter_map(pair).collect();
    if let Ok(keys) = Keys::read(&given, scheduled_runtime::jiff::tz::db()) {
        drop((keys.check_trigger(), keys.check_job()));
    }
});
