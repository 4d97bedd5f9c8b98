//! What `#[scheduled]` accepts, and what it refuses.

use std::sync::atomic::{AtomicU32, Ordering};

use scheduled_runtime::{
    self as renamed, Context, ErrorKind, Job, Outcome, Run, Scheduler, State, Trigger, scheduled,
};

use crate::support::*;

const TICK_MS: u64 = 500;

#[scheduled(fixed_rate_ms = 4 * TICK_MS, initial_delay_ms = 1_000, times = 1 + 2, crate = renamed)]
fn constants() -> Result<u8, String> {
    Ok(7)
}

#[scheduled(cron = "*/4 * * * * *", retries = 1)]
#[scheduled(cron = "*/6 * * * * *", name = "stacked")]
#[scheduled_runtime::scheduled(fixed_rate = "12s", retries = 1)]
fn several_triggers() {}

#[scheduled(fixed_delay = "1 Minute", async, max_concurrent = 2)]
async fn with_parameters(
    count: State<AtomicU32>,
    context: Context,
    State(step): State<u32>,
) -> anyhow::Result<()> {
    tokio::time::sleep(millis(1)).await;
    assert_eq!(context.job_id(), "with_parameters");
    count.fetch_add(*step, Ordering::Relaxed);
    anyhow::bail!("at {}", count.load(Ordering::Relaxed))
}

#[scheduled(initial_delay = "PT5S")]
fn r#loop() {}

#[scheduled(cron = "0 0 0 1 1 ? 2020")]
fn long_past() {}

#[scheduled(on_demand, retries = 2, retry_backoff = "3s")]
fn template() -> std::io::Result<()> {
    Err(std::io::ErrorKind::NotFound.into())
}

#[scheduled(
    cron = "${UNSET_CRON:0 0 9 * * 2}",
    dialect = "quartz",
    zone = "${UNSET_ZONE:-asia/seoul}",
    times = 5
)]
fn with_defaults() {}

#[scheduled(on_demand, name = "twin")]
fn first_twin() {}

#[scheduled(on_demand, name = "twin")]
fn second_twin() {}

macro_rules! declare {
    ($name:ident, $cron:expr) => {
        #[scheduled(cron = $cron)]
        fn $name(_: Context) {}
    };
}
declare!(from_a_macro, "@hourly");

fn run_only(name: &str, seconds: u64) -> Vec<Run> {
    Scheduler::builder().only([name]).simulate(START).unwrap().advance(secs(seconds))
}

#[test]
fn only_the_named_job_runs() {
    let runs = run_only("constants", 60);
    assert_eq!(starts(&runs), [1, 3, 5]);
    assert_eq!(constants(), Ok(7), "it stays callable");
    assert_has(
        &Scheduler::builder().only(["constant"]).start().unwrap_err().to_string(),
        &["did you mean `constants`"],
    );
}

#[test]
fn stacked_attributes_make_one_job_whose_coinciding_slots_run_once() {
    let mut simulation = Scheduler::builder().only(["stacked"]).simulate(START).unwrap();
    assert_eq!(starts(&simulation.advance(secs(12))), [0, 4, 6, 8, 12]);
    assert_eq!(simulation.scheduler().job("stacked").wait().unwrap().unwrap().skips, 0);
}

#[test]
fn raw_names_macros_and_defaults_work() {
    assert_eq!(starts(&run_only("loop", 60)), [5]);
    assert_eq!(starts(&run_only("from_a_macro", 7200)), [3600, 7200]);
    assert_eq!(starts(&run_only("with_defaults", 8 * 86_400)), [7 * 86_400]);
}

#[tokio::test]
async fn states_reach_an_async_fn_by_either_way_of_advancing() {
    let mut simulation = Scheduler::builder()
        .only(["with_parameters"])
        .state(AtomicU32::new(0))
        .state(5u32)
        .simulate(START)
        .unwrap();
    assert_eq!(simulation.advance(secs(0))[0].outcome.to_string(), "failed: at 5");
    assert_eq!(simulation.advance_async(secs(60)).await[0].outcome.to_string(), "failed: at 10");
}

#[test]
fn a_missing_state_stops_start_up() {
    let error = Scheduler::builder().only(["with_parameters"]).state(AtomicU32::new(0)).start().unwrap_err();
    assert_has(&error.to_string(), &["attribute.rs:", "`State<u32>`", ".state("]);
}

#[test]
fn two_functions_with_one_id_stop_start_up_with_both_places() {
    let error = Scheduler::builder().only(["twin"]).start().unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string().matches("attribute.rs:").count()),
        (ErrorKind::DuplicateJob, 2)
    );
}

#[test]
fn a_declared_job_with_no_slot_left_is_no_error() {
    let simulation = Scheduler::builder().only(["long_past"]).simulate(START).unwrap();
    let job = simulation.scheduler().job("long_past").wait().unwrap().unwrap();
    assert_eq!((job.next_at, job.remaining, job.declared), (None, Some(0), true));
}

#[test]
fn a_job_from_a_handler_inherits_its_keys() {
    let mut simulation = Scheduler::builder().only(["template"]).simulate(START).unwrap();
    simulation
        .scheduler()
        .add(Job::from_handler("copy", Trigger::once_at(START), "template").retries(1))
        .wait()
        .unwrap();
    let runs = simulation.advance(secs(60));
    assert_eq!(starts(&runs), [0, 3]);
    assert!(matches!(runs[0].outcome, Outcome::Failed(_)));
}

#[test]
fn a_new_schedule_replaces_all_triggers_and_keeps_the_zone() {
    let schedule = |job: &str, key: &str, value: &str| {
        let simulation =
            Scheduler::builder().only([job]).job_setting(job, key, value).simulate(START).unwrap();
        simulation.scheduler().job(job).wait().unwrap().unwrap().schedule()
    };
    assert_eq!(schedule("stacked", "fixed_delay", "5m"), "5m after each run");
    assert_eq!(
        schedule("stacked", "zone", "+09:00"),
        "every 4 seconds (+09:00); and every 6 seconds (+09:00); and every 12s"
    );
    assert_eq!(schedule("with_defaults", "cron", "0 30 9 * * 2"), "at 09:30 on Monday (Asia/Seoul), 5 times");
    assert_eq!(schedule("with_defaults", "cron", "30 9 * * 2"), "at 09:30 on Tuesday (Asia/Seoul), 5 times");
    assert_eq!(schedule("with_defaults", "fixed_rate_ms", "250"), "every 250ms, 5 times");
    assert_eq!(schedule("with_defaults", "times", ""), "at 09:00 on Monday (Asia/Seoul)");
    assert_eq!(schedule("template", "cron", "@daily"), "at 00:00 every day (UTC)");
    assert_eq!(schedule("template", "enabled", "No"), "disabled");
}

#[test]
fn mistakes_fail_the_build_at_the_wrong_token() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[scheduled(fixed_rate = "1h")]
#[scheduled(cron = "0 0 9 * * *", zone = "Asia/Seoul")]
fn hourly_and_in_seoul() {}

#[scheduled(cron = "0 0 9 * * *", zone = "Europe/Berlin")]
#[scheduled(cron = "0 0 9 * * *", zone = "Asia/Seoul")]
fn in_two_zones() {}

#[test]
fn a_new_cron_keeps_the_zone_of_the_old_ones_or_asks_for_one() {
    let schedule = |job| {
        let simulation =
            Scheduler::builder().only([job]).job_setting(job, "cron", "@daily").simulate(START)?;
        scheduled_runtime::Result::<_>::Ok(simulation.scheduler().job(job).wait()?.unwrap().schedule())
    };
    assert_eq!(schedule("hourly_and_in_seoul").unwrap(), "at 00:00 every day (Asia/Seoul)");
    assert_has(&schedule("in_two_zones").unwrap_err().to_string(), &["different zones", "`zone`"]);
}
