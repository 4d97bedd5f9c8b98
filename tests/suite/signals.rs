//! Starting, logging and stopping, in real processes.

use rustix::process::Signal;

use crate::support::{process::*, *};

pub fn subject(jobs: &[&str]) -> std::process::Command {
    let mut command = example("test_subject");
    command.args(jobs);
    command
}

#[test]
fn on_sigterm_the_run_ends_and_no_other_starts() {
    let mut process = Process::start(&mut subject(&["until_told", "waiter"]));
    process.wait_for("start");
    process.terminate();
    assert_eq!(
        process.lines_with("").into_iter().filter(|line| !line.contains("scheduled:")).collect::<Vec<_>>(),
        ["start", "end"]
    );
}

#[test]
fn a_signal_does_not_wait_for_a_slot_that_is_hours_away() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut process = Process::start(subject(&["far_off"]).env("SCHEDULED_SHUTDOWN_TIMEOUT", "1h"));
        process.wait_for("job `far_off`: every 5h, first after 5h; next at 20");
        process.signal(signal);
        assert_eq!(process.exit_code(), Some(0));
    }
}

#[test]
fn a_second_signal_exits_at_once() {
    let mut process = Process::start(subject(&["deaf"]).env("SCHEDULED_SHUTDOWN_TIMEOUT", "1h"));
    process.wait_for("start");
    process.signal(Signal::TERM);
    process.wait_for("shutting down");
    process.signal(Signal::INT);
    assert_eq!(process.exit_code(), Some(130));
}

#[test]
fn a_run_that_outlasts_the_shutdown_timeout_is_reported() {
    let mut process = Process::start(subject(&["deaf"]).env("SCHEDULED_SHUTDOWN_TIMEOUT", "100ms"));
    process.wait_for("start");
    process.terminate();
    assert_has(&process.wait_for("ERROR"), &["`deaf`", "outlasted `shutdown_timeout`"]);
}

#[test]
fn a_job_that_holds_the_only_thread_gets_one_warning() {
    let process =
        Process::start(subject(&["deaf", "waiter"]).env("SCHEDULED_JOBS__WAITER__INITIAL_DELAY", "50ms"));
    assert_has(&process.wait_for("WARN"), &["job `deaf` has held", "delays `waiter`", "`pool_size`"]);
    std::thread::sleep(secs(4));
    assert_eq!(process.lines_with("WARN").len(), 1);
}

#[test]
fn a_flood_of_skips_is_cut_short_and_hides_no_declared_jobs() {
    let mut command = subject(&["deaf"]);
    command
        .env("ENTRY", "flood")
        .env("SCHEDULED_POOL_SIZE", "2")
        .env("SCHEDULED_JOBS__DEAF__FIXED_RATE", "2s");
    let process = Process::start(&mut command);
    process.wait_for("others' skips are only counted");
    process.wait_for("job `deaf` gave up");
    assert_eq!(process.lines_with("gave up").len(), 101);
}

#[test]
fn a_program_with_no_jobs_is_told_the_usual_cause() {
    assert_has(
        &output_of(&mut example("test_no_jobs"), 1),
        &["no `#[scheduled]` function", "use my_jobs as _;"],
    );
}

#[test]
fn an_error_is_logged_once_on_one_line_whatever_the_subscriber() {
    for entry in ["plain", "tracing", "filtered"] {
        let mut process = Process::start(subject(&["fails"]).env("ENTRY", entry));
        assert_has(
            &process.wait_for("ERROR"),
            &["job `fails`", "attempt 1", "failed: first line\\nERROR forged"],
        );
        process.terminate();
        assert_eq!(process.lines_with("ERROR").len(), 1);
    }
}

#[test]
fn the_scheduler_runs_from_inside_any_tokio_runtime() {
    for entry in ["plain", "current_thread", "multi_thread", "future"] {
        assert_has(&output_of(subject(&["sleeps_then_stops"]).env("ENTRY", entry), 0), &["slept"]);
    }
}

#[cfg(any(feature = "postgres", feature = "mysql"))]
#[test]
#[ignore = "it needs a build with `TEST_PORTABLE_TIMERS=1`"]
fn portable_timers_notice_a_clock_step_during_a_long_sleep() {
    let clock = FakeClock::new();
    let in_an_hour = scheduled_runtime::jiff::Timestamp::now() + secs(3600);
    let mut command = subject(&["optional"]);
    let process = Process::start(
        clock.give_to(command.env("SCHEDULED_JOBS__OPTIONAL__ONCE_AT", in_an_hour.to_string())),
    );
    process.wait_for("next at");
    std::thread::sleep(secs(1));
    clock.set(3600);
    process.wait_for("has no slot left");
}

/// The system tells a process of a real step at once. A faked one it can only see when it next wakes.
#[cfg(any(feature = "postgres", feature = "mysql"))]
#[test]
fn a_real_process_follows_its_clock_forward_and_back() {
    let clock = FakeClock::new();
    let mut command = example("test_node");
    command.args(["each_second", "own"]).env("SCHEDULED_JOBS__EACH_SECOND__MISFIRE", "run_once");
    let process = Process::start(clock.give_to(&mut command));
    let slots = || {
        process
            .lines_with("start each_second")
            .iter()
            .map(|line| line.split(' ').nth(2).unwrap().parse::<i64>().unwrap() / 1000)
            .collect::<Vec<_>>()
    };
    for offset in [3600, 3597, -3600, -3600] {
        process.wait_for_lines("start each_second", slots().len() + 3);
        clock.set(offset);
    }
    let steps: Vec<i64> =
        slots().windows(2).map(|pair| pair[1] - pair[0]).filter(|step| !(1..60).contains(step)).collect();
    assert!(
        matches!(steps[..], [3590..3660, -7200..-7100]),
        "one run after the jump, none again after the small step, and a fresh start: {steps:?}"
    );
}
