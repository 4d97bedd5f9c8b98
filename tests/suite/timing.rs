//! When jobs run, on the simulated clock.

use std::time::Duration;

use scheduled_runtime::{
    Misfire, Run, SkipReason, Trigger,
    cron::{Cron, Dialect},
    jiff::tz::TimeZone,
};

use crate::support::*;

const DAY: u64 = 86_400;

fn in_zone(expression: &str, zone: &str, from: &str, length: Duration) -> Vec<Run> {
    let mut simulation = builder().simulate(at(from)).unwrap();
    simulation
        .scheduler()
        .add(idle("job", cron(expression).zone(TimeZone::get(zone).unwrap())))
        .wait()
        .unwrap();
    simulation.advance(length)
}

fn times(runs: &[Run]) -> Vec<String> {
    runs.iter().map(|run| run.started_at.to_string()).collect()
}

#[test]
fn a_zoned_job_runs_in_its_zone_alone() {
    let runs = in_zone("0 0 8 * * *", "Asia/Shanghai", "2025-01-01T12:00:00Z", secs(3 * DAY));
    assert_eq!(times(&runs), ["2025-01-02T00:00:00Z", "2025-01-03T00:00:00Z", "2025-01-04T00:00:00Z"]);
}

#[test]
fn a_time_in_the_spring_gap_runs_once_at_its_end() {
    let runs = in_zone("0 0 2 * * *", "America/New_York", "2025-03-09T00:00:00-05:00", secs(DAY));
    assert_eq!(times(&runs), ["2025-03-09T07:00:00Z"]);
}

#[test]
fn an_hourly_job_runs_25_times_on_the_long_day() {
    let runs = in_zone("0 0 * * * *", "America/New_York", "2025-11-01T23:59:59-04:00", secs(25 * 3600));
    assert_eq!(runs.len(), 25);
    assert!(runs.windows(2).all(|pair| pair[1].started_at == pair[0].started_at + secs(3600)));
}

#[test]
fn numbered_weekdays_run_only_once_their_dialect_is_plain() {
    assert_has(&Trigger::cron("0 0 9 * * 1-5").unwrap_err().to_string(), &["in Spring", "in Quartz"]);
    for trigger in [Cron::parse_as("0 0 9 * * 1-5", Dialect::Spring).unwrap().into(), cron("0 9 * * 1-5")] {
        let days: Vec<_> = starts(&simulate([idle("job", trigger)]).0.advance(secs(7 * DAY)))
            .iter()
            .map(|start| start / DAY as i64)
            .collect();
        assert_eq!(days, [0, 1, 2, 3, 4]);
    }
}

#[test]
fn waking_just_before_a_slot_runs_it_neither_early_nor_twice() {
    let (mut simulation, _) = simulate([idle("job", cron("0 * * * * *"))]);
    let nanosecond = Duration::from_nanos(1);
    assert_eq!(simulation.advance(secs(60) - nanosecond), []);
    assert_eq!(starts(&simulation.advance(nanosecond)), [60]);
    assert_eq!(simulation.advance(secs(59)), []);
}

#[test]
fn a_clock_jump_forward_makes_one_run_and_reports_the_rest() {
    let (mut simulation, heard) =
        simulate([idle("job", cron("0 * * * * *")), idle("rate", Trigger::fixed_rate(secs(100)))]);
    simulation.advance(secs(30));
    simulation.set_wall_clock(START + secs(3630));
    let runs = simulation.advance(secs(100));
    assert_eq!(starts(&of("job", &runs)), [3630, 3660, 3720]);
    assert_eq!(slots(&of("job", &runs)), [3600, 3660, 3720]);
    assert_eq!(heard.skipped_for(SkipReason::Misfired), 59);
    assert_eq!(starts(&of("rate", &runs)), [3700], "an interval follows the monotonic clock");
}

#[test]
fn decades_of_missed_slots_are_counted_exactly() {
    let mut simulation = builder().simulate(at("1970-01-01T00:00:00Z")).unwrap();
    simulation.scheduler().add(idle("job", cron("* * * * * *"))).wait().unwrap();
    simulation.set_wall_clock(START);
    assert_eq!(slots(&simulation.advance(secs(0))), [0]);
    assert_eq!(
        simulation.scheduler().job("job").wait().unwrap().unwrap().skips,
        START.as_second() as u64 - 1
    );
}

#[test]
fn slots_slept_through_follow_the_misfire_policy() {
    for trigger in [cron("0 * * * * *"), Trigger::fixed_rate(secs(60)).initial_delay(secs(60))] {
        for (policy, asleep, expected, dropped) in [
            (Misfire::RunOnce, 200, vec![180], 2),
            (Misfire::RunAll, 200, vec![60, 120, 180], 0),
            (Misfire::Skip, 200, vec![], 3),
            (Misfire::Skip, 185, vec![180], 2),
        ] {
            let (mut simulation, heard) = simulate([idle("job", trigger.clone()).misfire(policy)]);
            simulation.suspend(secs(asleep));
            assert_eq!(slots(&simulation.advance(secs(0))), expected, "{trigger} {policy:?}");
            assert_eq!(heard.skipped_for(SkipReason::Misfired), dropped);
            assert_eq!(starts(&simulation.advance(secs(60))), [240]);
        }
    }
}

#[test]
fn a_clock_set_back_repeats_nothing_unless_it_is_a_correction() {
    for (expression, back, runs_again) in [
        ("0 0 1 * * *", 3 * 3600, false),
        ("0 0 1 * * *", 3 * 3600 + 1, true),
        ("0 0 * * * *", 60, false),
        ("0 0 * * * *", 61, true),
    ] {
        let (mut simulation, _) = simulate([idle("job", cron(expression))]);
        assert_eq!(slots(&simulation.advance(secs(3610))), [3600]);
        simulation.set_wall_clock(simulation.now() - secs(back));
        assert_eq!(slots(&simulation.advance(secs(back))).contains(&3600), runs_again, "{expression} {back}");
    }
}

#[test]
fn a_slot_during_the_jobs_own_run_depends_on_the_trigger() {
    let cases = [
        (cron("*/2 * * * * *"), Misfire::RunOnce, vec![2, 8, 14], vec![2, 8, 14], 6),
        (Trigger::fixed_rate(secs(2)), Misfire::RunOnce, vec![0, 5, 10], vec![0, 4, 10], 5),
        (Trigger::fixed_delay(secs(2)), Misfire::RunOnce, vec![0, 7, 14], vec![0, 7, 14], 0),
        (cron("*/2 * * * * *"), Misfire::RunAll, vec![2, 7, 12], vec![2, 4, 6], 0),
    ];
    for (trigger, policy, started, for_slots, skipped) in cases {
        let (mut simulation, heard) = simulate([idle("job", trigger.clone()).misfire(policy)]);
        simulation.run_time("job", secs(5));
        let runs = simulation.advance(secs(19));
        assert_eq!((starts(&runs), slots(&runs)), (started, for_slots), "{trigger}");
        assert_eq!(heard.skipped_for(SkipReason::Overlap), skipped, "{trigger}");
    }
}

#[test]
fn a_fixed_rate_returns_to_its_grid_after_one_long_run() {
    let (mut simulation, heard) = simulate([idle("job", Trigger::fixed_rate(secs(10)))]);
    simulation.run_time("job", secs(35));
    simulation.advance(secs(1));
    simulation.run_time("job", secs(0));
    assert_eq!(starts(&simulation.advance(secs(50))), [0, 35, 40, 50]);
    assert_eq!(heard.skipped_for(SkipReason::Overlap), 2);
}

#[test]
fn a_run_that_never_ends_still_has_its_skips_reported() {
    let (mut simulation, heard) = simulate([idle("job", cron("0 * * * * *"))]);
    simulation.run_time("job", secs(DAY));
    simulation.advance(secs(630));
    assert_eq!(heard.skipped_for(SkipReason::Overlap), 9);
}

#[test]
fn one_thread_a_pool_and_async_share_time_differently() {
    let second = || Trigger::fixed_delay(secs(1));
    let run = |threads, slow| {
        let (mut simulation, _) =
            simulate_with(builder().pool_size(threads).pool("own", 1), [slow, idle("quick", second())]);
        simulation.run_time("slow", secs(5));
        let runs = simulation.advance(secs(11));
        (starts(&of("slow", &runs)), starts(&of("quick", &runs)))
    };
    let every_second: Vec<i64> = (0..=11).collect();
    assert_eq!(run(1, idle("slow", second())), (vec![0, 6], vec![5, 11]));
    assert_eq!(run(5, idle("slow", second())), (vec![0, 6], every_second.clone()));
    assert_eq!(run(1, idle("slow", second()).pool("own")), (vec![0, 6], every_second.clone()));
    assert_eq!(run(1, idle("slow", second()).r#async()), ((0..=6).collect(), every_second));
}

#[test]
fn at_max_concurrent_a_slot_is_skipped_and_reported() {
    let (mut simulation, heard) =
        simulate([idle("job", Trigger::fixed_rate(secs(1))).r#async().max_concurrent(2)]);
    simulation.run_time("job", secs(5));
    assert_eq!(starts(&simulation.advance(secs(11))), [0, 1, 5, 6]);
    assert_eq!(heard.skipped_for(SkipReason::ConcurrencyLimit), 6);
}

#[test]
fn past_async_pool_size_runs_wait_their_turn() {
    let now = || Trigger::once_at(START);
    let jobs =
        [idle("a", now()), idle("b", now()), scheduled_runtime::Job::from_async_fn("c", now(), |_| async {})];
    let (mut simulation, _) =
        simulate_with(builder().async_pool_size(2), jobs.map(scheduled_runtime::Job::r#async));
    ["a", "b", "c"].into_iter().for_each(|id| simulation.run_time(id, secs(5)));
    assert_eq!(starts(&simulation.advance(secs(10))), [0, 0, 5]);
}

#[test]
fn bounds_and_counts_limit_the_slots() {
    let (from, until) = (START + secs(20), START + secs(40));
    for (trigger, expected) in [
        (cron("*/10 * * * * *").start_at(from).end_at(until), vec![20, 30, 40]),
        (Trigger::fixed_rate(secs(7)).start_at(from).end_at(until), vec![20, 27, 34]),
        (Trigger::fixed_delay(secs(7)).start_at(from).end_at(until), vec![20, 27, 34]),
        (Trigger::fixed_rate(secs(2)).initial_delay(secs(1)).times(3), vec![1, 3, 5]),
        (
            cron("*/10 * * * * *").initial_delay(secs(15)).times(1).end_at(at("9999-01-01T00:00:00Z")),
            vec![20],
        ),
        (Trigger::once_after(secs(9)), vec![9]),
    ] {
        let (mut simulation, _) = simulate([idle("job", trigger.clone())]);
        assert_eq!(starts(&simulation.advance(secs(100))), expected, "{trigger}");
        assert!(simulation.scheduler().job("job").wait().unwrap().is_none());
    }
}

#[test]
fn jitter_delays_each_slot_differently_and_loses_none() {
    for most in [30, 600] {
        let (mut simulation, heard) =
            simulate([idle("job", cron("0 * * * * *").times(100)).jitter(secs(most)).misfire(Misfire::Skip)]);
        let runs = simulation.advance(secs(DAY));
        assert_eq!(slots(&runs), (1..=100).map(|minute| minute * 60).collect::<Vec<_>>());
        let delays: std::collections::BTreeSet<_> =
            runs.iter().map(|run| run.started_at.duration_since(run.scheduled_at).as_secs()).collect();
        assert!(delays.len() > 20 && delays.iter().all(|delay| (0..most.min(60) as i64).contains(delay)));
        assert!(runs.iter().all(|run| run.lateness.is_zero()) && heard.skips.lock().unwrap().is_empty());
    }
}

#[test]
fn a_clock_correction_keeps_the_slots_that_are_still_due() {
    let (mut simulation, _) = simulate([idle("job", cron("0 * * * * *")).misfire(Misfire::RunAll)]);
    simulation.suspend(secs(330));
    simulation.set_wall_clock(START + secs(200));
    assert_eq!(slots(&simulation.advance(secs(0))), [60, 120, 180]);
}
