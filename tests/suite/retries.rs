//! Failures, retries and timeouts, on the simulated clock.

use std::error::Error;

use scheduled_runtime::{Context, Job, Misfire, Outcome, SkipReason, Trigger};

use crate::support::*;

#[test]
fn a_job_that_panics_every_second_run_harms_nobody() {
    let flaky = Job::from_fn("flaky", Trigger::fixed_rate(secs(1)), |context| {
        assert!(offset(context.scheduled_at()) % 2 == 0, "odd")
    });
    let (mut simulation, heard) = simulate([flaky, idle("steady", Trigger::fixed_rate(secs(1)))]);
    let runs = simulation.advance(secs(3));
    assert_eq!(starts(&of("steady", &runs)), [0, 1, 2, 3]);
    let outcomes: Vec<_> = of("flaky", &heard.runs()).iter().map(|run| run.outcome.to_string()).collect();
    assert_eq!(outcomes, ["succeeded", "panicked: odd", "succeeded", "panicked: odd"]);
}

#[test]
fn each_kind_of_error_keeps_its_causes() {
    let now = || Trigger::once_at(START);
    let (mut simulation, _) = simulate([
        Job::from_fn("anyhow", now(), |_| {
            Err::<(), _>(anyhow::anyhow!("root").context("middle").context("top"))
        }),
        Job::from_fn("io", now(), |_| Err::<u8, _>(std::io::Error::other("disk"))),
        Job::from_fn("boxed", now(), |_| Err::<(), Box<dyn Error>>("boxed".into())),
        Job::from_async_fn("sendable", now(), |_| async {
            Err::<(), Box<dyn Error + Send + Sync>>("sendable".into())
        }),
        Job::from_fn("long", now(), |_| Err::<(), _>("é".repeat(5000))),
        Job::from_fn("never", now(), |_| panic!("always")),
    ]);
    let chains: Vec<_> = simulation
        .advance(secs(0))
        .iter()
        .map(|run| run.outcome.failure().unwrap().chain().join("|"))
        .collect();
    assert_eq!(chains, ["top|middle|root", "disk", "boxed", "sendable", &("é".repeat(2048) + "…"), "always"]);
}

#[test]
fn the_wait_doubles_up_to_an_hour_and_holds_no_thread() {
    let job = failing("job", Trigger::once_at(START)).retries(5).retry_backoff(secs(600));
    let (mut simulation, _) = simulate([job, idle("other", Trigger::once_at(START + secs(10)))]);
    let runs = simulation.advance(secs(86_400));
    assert_eq!(starts(&of("other", &runs)), [10]);
    let runs = of("job", &runs);
    assert_eq!(starts(&runs), [0, 600, 1800, 4200, 7800, 11_400]);
    assert_eq!(runs.iter().map(|run| run.attempt).collect::<Vec<_>>(), [1, 2, 3, 4, 5, 6]);
    assert_eq!(slots(&runs), [0; 6]);
}

#[test]
fn the_next_slot_ends_the_retries_except_under_run_all() {
    let job = || failing("job", Trigger::fixed_rate(secs(5)).times(2)).retries(3);
    let (mut simulation, heard) = simulate([job()]);
    assert_eq!(starts(&simulation.advance(secs(60))), [0, 1, 3, 5, 6, 8, 12]);
    assert_eq!(heard.skipped_for(SkipReason::RetriesEnded), 1);

    let (mut simulation, _) = simulate([job().misfire(Misfire::RunAll)]);
    assert_eq!(slots(&simulation.advance(secs(60))), [0, 0, 0, 0, 5, 5, 5, 5]);
}

#[test]
fn a_fixed_delay_counts_from_the_last_attempt() {
    let (mut simulation, _) =
        simulate([failing("job", Trigger::fixed_delay(secs(1))).retries(2).retry_backoff(secs(2))]);
    assert_eq!(starts(&simulation.advance(secs(9))), [0, 2, 6, 7, 9]);
}

#[test]
fn a_timeout_drops_a_future_and_only_tells_a_plain_function() {
    let plain =
        Job::from_fn("plain", Trigger::once_at(START), |context: Context| assert!(context.is_cancelled()));
    let future = Job::from_async_fn("future", Trigger::once_at(START), |_| std::future::pending::<()>());
    let (mut simulation, _) =
        simulate_with(builder().pool_size(2), [plain, future].map(|job| job.timeout(secs(3))));
    simulation.run_time("plain", secs(10));
    simulation.run_time("future", secs(10));
    let ends: Vec<_> = simulation
        .advance(secs(20))
        .into_iter()
        .map(|run| (run.duration(), run.job_id, run.outcome))
        .collect();
    assert_eq!(
        ends,
        [(secs(3), "future".into(), Outcome::TimedOut), (secs(10), "plain".into(), Outcome::TimedOut)]
    );
}

#[test]
fn a_failed_one_off_job_stays_as_long_as_its_history() {
    let flaky = |id| {
        Job::from_fn(id, Trigger::once_at(START), |context: Context| {
            if offset(context.scheduled_at()) == 0 { Err("no") } else { Ok(()) }
        })
    };
    let (mut simulation, _) =
        simulate_with(builder().history_max_age(secs(100)), [flaky("redone"), flaky("left")]);
    let scheduler = simulation.scheduler().clone();
    simulation.advance(secs(50));
    scheduler.run_now("redone").wait().unwrap();
    simulation.advance(secs(1));
    assert!(scheduler.job("redone").wait().unwrap().is_none());
    assert_eq!(scheduler.history("redone", 10).wait().unwrap().len(), 2);
    assert_eq!(
        scheduler.job("left").wait().unwrap().unwrap().last_outcome.unwrap().to_string(),
        "failed: no"
    );
    simulation.advance(secs(50));
    assert!(scheduler.job("left").wait().unwrap().is_none());
    assert_eq!(scheduler.history("left", 10).wait().unwrap(), []);
}

#[test]
fn a_busy_job_does_not_push_a_nightly_one_out_of_history() {
    let jobs = [idle("busy", Trigger::fixed_rate(secs(60))), idle("nightly", cron("@daily"))];
    let (mut simulation, _) = simulate_with(builder().history_limit(20), jobs);
    simulation.advance(secs(3 * 86_400 + 7200));
    assert_eq!(
        slots(&simulation.scheduler().history("nightly", 10).wait().unwrap()),
        [259_200, 172_800, 86_400]
    );
    assert_eq!(simulation.scheduler().history("busy", 1000).wait().unwrap().len(), 21);
}
