//! Any settings file is refused or starts a scheduler. No feature that opens a socket is on.
#![no_main]

use scheduled_runtime::{Scheduler, scheduled};

#[scheduled(cron = "@yearly", zone = "Asia/Seoul")]
fn job() {}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    if let Ok(scheduler) = Scheduler::builder().config_file(file.path()).start() {
        scheduler.shutdown().wait().unwrap();
    }
});
