//! The `metrics` feature.

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use scheduled_runtime::{Misfire, Trigger};

use crate::support::*;

#[test]
fn a_thousand_ids_make_a_handful_of_series() {
    let recorder = DebuggingRecorder::new();
    metrics::with_local_recorder(&recorder, || {
        let jobs = (0..1000).map(|number| idle(&number.to_string(), Trigger::once_at(START)));
        let late = idle("late", Trigger::once_at(START - secs(60))).misfire(Misfire::Skip);
        simulate(jobs.chain([late, failing("broken", Trigger::once_at(START))])).0.advance(secs(1));
    });
    let series = recorder.snapshotter().snapshot().into_vec().into_iter().map(|(key, _, _, value)| {
        let labels: Vec<_> = key.key().labels().map(|label| label.value().to_owned()).collect();
        let count = match value {
            DebugValue::Counter(count) => count as usize,
            DebugValue::Histogram(samples) => samples.len(),
            DebugValue::Gauge(_) => unreachable!(),
        };
        format!("{} {} {count}", key.key().name(), labels.join(" "))
    });
    let mut series: Vec<_> = series.collect();
    series.sort();
    let expected = [
        "scheduled_run_duration_seconds (closure) 1001",
        "scheduled_run_lateness_seconds (closure) 1001",
        "scheduled_runs_total (closure) failed 1",
        "scheduled_runs_total (closure) succeeded 1000",
        "scheduled_skips_total (closure) misfired 1",
    ];
    assert_eq!(series, expected);
}
