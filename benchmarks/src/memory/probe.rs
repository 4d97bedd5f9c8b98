//! The body of every job: it notes how far past the whole second it runs.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use scheduled_runtime::jiff::Timestamp;

static SAMPLES: OnceLock<Vec<AtomicU32>> = OnceLock::new();
static COUNT: AtomicUsize = AtomicUsize::new(0);

fn past_the_second() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970").subsec_nanos()
}

pub fn until_next_second() -> Duration {
    Duration::from_secs(1) - Duration::from_nanos(past_the_second().into())
}

pub fn fired() {
    note(past_the_second());
}

/// For slots that drift off the whole second.
pub fn fired_for(slot: Timestamp) {
    note(Timestamp::now().duration_since(slot).as_nanos() as u32);
}

fn note(lateness: u32) {
    if let Some(sample) = SAMPLES.get().and_then(|samples| samples.get(COUNT.fetch_add(1, Relaxed))) {
        sample.store(lateness, Relaxed);
    }
}

/// Room for the samples, with its pages touched.
pub fn room(samples: usize) -> Vec<AtomicU32> {
    (0..samples).map(|_| AtomicU32::new(1)).collect()
}

pub fn begin(room: Vec<AtomicU32>) {
    SAMPLES.get_or_init(|| room);
}

pub fn lateness_in_millis() -> Vec<f64> {
    SAMPLES
        .get()
        .into_iter()
        .flatten()
        .take(COUNT.load(Relaxed))
        .map(|nanos| f64::from(nanos.load(Relaxed)) / 1e6)
        .collect()
}
