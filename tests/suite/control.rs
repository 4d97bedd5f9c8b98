//! Calls on a scheduler while it runs, on the simulated clock.

use std::{sync::Mutex, time::Duration};

use scheduled_runtime::{
    Context, ErrorKind, Job, JobQuery, JobStatus, Listener, Misfire, Outcome, Run, Simulation, SkipReason,
    Trigger,
};
use serde_json::json;

use crate::support::*;

fn status(simulation: &Simulation, id: &str) -> JobStatus {
    simulation.scheduler().job(id).wait().unwrap().unwrap()
}

fn counter(trigger: Trigger) -> Job {
    Job::from_fn("job", trigger, |context: Context| context.set_data(&(context.data::<i32>()? + 1))).data(&0)
}

#[test]
fn resume_goes_on_from_now_with_no_backlog() {
    for trigger in [cron("*/10 * * * * *"), Trigger::fixed_rate(secs(10))] {
        let (mut simulation, heard) = simulate([idle("job", trigger).misfire(Misfire::RunAll)]);
        simulation.advance(secs(15));
        simulation.scheduler().pause("job").wait().unwrap();
        assert_eq!(simulation.advance(secs(60)), []);
        assert_eq!((status(&simulation, "job").paused, status(&simulation, "job").next_at), (true, None));
        simulation.scheduler().resume("job").wait().unwrap();
        assert_eq!(starts(&simulation.advance(secs(15))), [80, 90]);
        assert_eq!(heard.skipped_for(SkipReason::Paused), 6);
    }
}

#[test]
fn a_one_off_time_that_has_passed_is_a_missed_slot() {
    let past = || Trigger::once_at(START - secs(60));
    let (mut simulation, heard) = simulate([
        idle("added", past()),
        idle("dropped", past()).misfire(Misfire::Skip),
        idle("moved", Trigger::on_demand()),
        idle("resumed", Trigger::once_at(START + secs(5))),
    ]);
    simulation.scheduler().reschedule("moved", past()).wait().unwrap();
    simulation.scheduler().pause("resumed").wait().unwrap();
    assert_eq!(slots(&simulation.advance(secs(30))), [-60, -60]);
    simulation.scheduler().resume("resumed").wait().unwrap();
    assert_eq!(slots(&simulation.advance(secs(0))), [5]);
    assert_eq!(heard.skipped_for(SkipReason::Misfired), 1);
}

#[test]
fn runs_by_hand_ignore_a_pause_and_times_and_refuse_to_overlap() {
    let (mut simulation, _) = simulate([idle("job", cron("@daily").times(1))]);
    let scheduler = simulation.scheduler().clone();
    simulation.run_time("job", secs(5));
    scheduler.pause("job").wait().unwrap();
    scheduler.run_for("job", START - secs(86_400)).wait().unwrap();
    assert_eq!(scheduler.run_now("job").wait().unwrap_err().kind(), ErrorKind::AlreadyRunning);
    simulation.advance(secs(1));
    assert_eq!(scheduler.run_now("job").wait().unwrap_err().kind(), ErrorKind::AlreadyRunning);
    let runs = simulation.advance(secs(10));
    assert_eq!((slots(&runs), runs[0].manual), (vec![-86_400], true));
    assert_eq!(status(&simulation, "job").remaining, Some(1));
}

#[test]
fn redoing_last_night_does_not_cost_tonight() {
    let (mut simulation, heard) = simulate([idle("job", cron("0 1 0 * * *"))]);
    simulation.run_time("job", secs(600));
    simulation.scheduler().run_for("job", START - secs(86_340)).wait().unwrap();
    let runs = simulation.advance(secs(3600));
    assert_eq!((slots(&runs), starts(&runs)), (vec![-86_340, 60], vec![0, 600]));
    assert_eq!(*heard.skips.lock().unwrap(), []);
}

#[test]
fn data_is_kept_only_from_a_run_that_succeeds() {
    let seen = std::sync::Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let job = Job::from_fn(
        "job",
        Trigger::fixed_rate(secs(2)).initial_delay(secs(1)).times(3),
        move |context: Context| {
            let count: u32 = context.data().unwrap();
            log.lock().unwrap().push((count, context.remaining().unwrap()));
            context.set_data(&(count + 1)).unwrap();
            if context.remaining() == Some(1) { Err("no") } else { Ok(()) }
        },
    );
    simulate([job.data(&10)]).0.advance(secs(60));
    assert_eq!(*seen.lock().unwrap(), [(10, 2), (11, 1), (11, 0)]);
}

#[test]
fn an_edit_beats_the_run_in_progress() {
    let (mut simulation, _) = simulate([counter(Trigger::fixed_delay(secs(1)))]);
    simulation.run_time("job", secs(5));
    simulation.advance(secs(1));
    simulation.scheduler().set_data("job", &100).wait().unwrap();
    simulation.scheduler().reschedule("job", cron("0 * * * * *")).wait().unwrap();
    assert_eq!(starts(&simulation.advance(secs(58))), [0]);
    let job = status(&simulation, "job");
    assert_eq!((job.data, job.next_at), (Some(json!(100)), Some(START + secs(60))));
}

#[test]
fn a_pause_does_not_cost_the_run_in_progress_its_data() {
    let (mut simulation, _) = simulate([counter(Trigger::fixed_delay(secs(1)))]);
    simulation.run_time("job", secs(5));
    simulation.advance(secs(1));
    simulation.scheduler().pause("job").wait().unwrap();
    simulation.advance(secs(60));
    assert_eq!(status(&simulation, "job").data, Some(json!(1)));
}

#[test]
fn a_job_removed_and_added_again_does_not_overlap_its_old_run() {
    let (mut simulation, _) = simulate_with(builder().pool_size(2), [counter(Trigger::once_at(START))]);
    simulation.run_time("job", secs(5));
    simulation.advance(secs(1));
    simulation.scheduler().remove("job").wait().unwrap();
    assert!(simulation.scheduler().job("job").wait().unwrap().is_none());
    simulation.scheduler().add(counter(Trigger::fixed_delay(secs(100)))).wait().unwrap();
    assert_eq!(starts(&simulation.advance(secs(20))), [0, 5]);
    assert_eq!(status(&simulation, "job").data, Some(json!(1)));
}

#[test]
fn a_job_removes_or_reschedules_itself() {
    let second = || Trigger::fixed_rate(secs(1));
    let (mut simulation, _) = simulate([
        Job::from_fn("leaves", second(), |context| context.scheduler().remove(context.job_id()).wait()),
        Job::from_fn("moves", Trigger::once_at(START), |context| {
            context.scheduler().reschedule("moves", Trigger::once_at(context.scheduled_at() + secs(4))).wait()
        }),
    ]);
    let runs = simulation.advance(secs(10));
    assert_eq!((starts(&of("leaves", &runs)), starts(&of("moves", &runs))), (vec![0], vec![0, 4, 8]));
    assert!(runs.iter().all(|run| run.outcome == Outcome::Succeeded));
}

#[test]
fn replace_overwrites_a_job_and_keeps_its_pause() {
    let (mut simulation, _) = simulate([failing("job", Trigger::fixed_rate(secs(1)))]);
    simulation.scheduler().pause("job").wait().unwrap();
    simulation.scheduler().replace(counter(cron("*/5 * * * * *"))).wait().unwrap();
    assert_eq!(simulation.advance(secs(6)), []);
    simulation.scheduler().resume("job").wait().unwrap();
    assert_eq!(starts(&simulation.advance(secs(6))), [10]);
    assert_eq!(status(&simulation, "job").data, Some(json!(1)));
}

#[test]
fn cancel_drops_a_waiting_retry_and_the_schedule_goes_on() {
    let (mut simulation, heard) =
        simulate([failing("job", Trigger::fixed_delay(secs(10))).retries(1).retry_backoff(secs(5))]);
    simulation.advance(secs(1));
    assert_eq!(status(&simulation, "job").retry_at, Some(START + secs(5)));
    simulation.scheduler().cancel("job").wait().unwrap();
    assert_eq!(starts(&simulation.advance(secs(11))), [11]);
    assert_eq!(heard.skipped_for(SkipReason::Withdrawn), 1);
}

#[test]
fn bad_input_changes_nothing_and_has_a_kind() {
    let (simulation, _) = simulate([idle("taken", cron("@daily"))]);
    let scheduler = simulation.scheduler();
    let daily = || cron("@daily");
    let deep = (0..101).fold(json!(1), |inner, _| json!([inner]));
    for (job, kind, words) in [
        (idle("taken", daily()), ErrorKind::DuplicateJob, "`replace`"),
        (idle("fine", daily()), ErrorKind::DuplicateJob, "`fine`"),
        (idle("", daily()), ErrorKind::InvalidId, "empty"),
        (idle(&"한".repeat(67), daily()), ErrorKind::InvalidId, "201 bytes"),
        (Job::from_handler("a", daily(), "nobody"), ErrorKind::UnknownHandler, "`nobody`"),
        (idle("a", Trigger::fixed_rate(Duration::ZERO)), ErrorKind::InvalidSchedule, "zero"),
        (idle("a", Trigger::fixed_delay(Duration::MAX)), ErrorKind::InvalidSchedule, "100 years"),
        (idle("a", daily().initial_delay(Duration::MAX)), ErrorKind::InvalidSchedule, "100 years"),
        (idle("a", daily().times(0)), ErrorKind::InvalidSchedule, "`times`"),
        (
            idle("a", daily().start_at(START + secs(2)).end_at(START + secs(1))),
            ErrorKind::InvalidSchedule,
            "before the start",
        ),
        (idle("a", Trigger::once_at(at("9999-01-01T00:00:00Z"))), ErrorKind::InvalidSchedule, "1970 to 2199"),
        (idle("a", cron("0 0 0 30 2 *")), ErrorKind::InvalidSchedule, "no slot to come"),
        (idle("a", daily()).pool("none"), ErrorKind::InvalidJob, "no pool `none`"),
        (idle("a", daily()).max_concurrent(2), ErrorKind::InvalidJob, "add `async`"),
        (idle("a", daily()).timeout(Duration::ZERO), ErrorKind::InvalidJob, "`timeout`"),
        (idle("a", daily()).data(&"x".repeat(1 << 20)), ErrorKind::InvalidData, "1 MiB"),
        (idle("a", daily()).data(&deep), ErrorKind::InvalidData, "100 levels"),
    ] {
        let error = scheduler.add_all([idle("fine", daily()), job]).wait().unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_has(&error.to_string(), &[words]);
    }
    assert_eq!(
        scheduler.reschedule("taken", daily().end_at(START)).wait().unwrap_err().kind(),
        ErrorKind::InvalidSchedule
    );
    let unknown = scheduler.pause("a\nb").wait().unwrap_err();
    assert_eq!(unknown.kind(), ErrorKind::UnknownJob);
    assert_has(&unknown.to_string(), &["`a\\nb`"]);
    let jobs = scheduler.jobs(JobQuery::new()).wait().unwrap().jobs;
    assert_eq!(
        jobs.iter().map(|job| (job.id.as_str(), job.next_at)).collect::<Vec<_>>(),
        [("taken", Some(START + secs(86_400)))]
    );

    scheduler.shutdown().wait().unwrap();
    assert_eq!(scheduler.pause("taken").wait().unwrap_err().kind(), ErrorKind::ShutDown);
}

#[test]
fn pages_list_each_job_once_in_order() {
    let ids: Vec<String> = (0..5000).map(|number| format!("예약/{number:04}")).collect();
    let jobs = ids.iter().rev().map(|id| idle(id, cron("@daily")));
    let (mut simulation, _) = simulate(jobs.chain([failing("예약/Broken", Trigger::fixed_rate(secs(60)))]));
    simulation.advance(secs(1));
    let list = |query: JobQuery| {
        let pages = std::iter::successors(simulation.scheduler().jobs(query.clone()).wait().ok(), |page| {
            simulation.scheduler().jobs(query.clone().after(page.next.clone()?)).wait().ok()
        });
        pages.flat_map(|page| page.jobs).map(|job| job.id).collect::<Vec<_>>()
    };
    assert_eq!(list(JobQuery::new().limit(700))[..5000], ids);
    assert_eq!(
        list(JobQuery::new().search("999").limit(2)),
        ["예약/0999", "예약/1999", "예약/2999", "예약/3999", "예약/4999"]
    );
    assert_eq!(list(JobQuery::new().search("bROKEN")), ["예약/Broken"]);
    assert_eq!(list(JobQuery::new().failing()), ["예약/Broken"]);
}

#[test]
fn a_veto_costs_no_count_and_a_panicking_listener_harms_no_job() {
    struct OddOnly;
    impl Listener for OddOnly {
        fn veto(&self, context: &Context) -> bool {
            offset(context.scheduled_at()) % 2 == 0
        }
    }
    struct Broken;
    impl Listener for Broken {
        fn veto(&self, _: &Context) -> bool {
            panic!("veto")
        }
        fn fired(&self, _: &Context) {
            panic!("fired")
        }
        fn completed(&self, _: &Run) {
            panic!("completed")
        }
    }
    let (mut simulation, heard) = simulate_with(
        builder().listener(Broken).listener(OddOnly),
        [idle("job", Trigger::fixed_rate(secs(1)).times(3))],
    );
    let runs = simulation.advance(secs(60));
    assert_eq!(starts(&runs), [1, 3, 5]);
    assert!(runs.iter().all(|run| run.outcome.is_success()));
    assert_eq!(heard.skipped_for(SkipReason::Vetoed), 3);
}

#[test]
fn a_pause_between_the_start_and_the_body_holds_the_run_back() {
    struct PauseOnce(Mutex<bool>);
    impl Listener for PauseOnce {
        fn veto(&self, context: &Context) -> bool {
            if std::mem::take(&mut *self.0.lock().unwrap()) {
                context.scheduler().pause(context.job_id()).wait().unwrap();
            }
            false
        }
    }
    let (mut simulation, _) = simulate_with(
        builder().listener(PauseOnce(Mutex::new(true))),
        [idle("job", Trigger::once_at(START))],
    );
    assert_eq!(simulation.advance(secs(9)), []);
    simulation.scheduler().resume("job").wait().unwrap();
    assert_eq!(starts(&simulation.advance(secs(9))), [9]);
}
