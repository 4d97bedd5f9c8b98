//! Steps, instances and faults: in memory, and the same on each database.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
};

use scheduled_runtime::{
    Builder, Context, ErrorKind, Job, Trigger,
    batch::{BatchListener, Chunks, Next, Phase, Repeat, SkippedItem, Status, StepError},
};

use super::*;
use crate::support::*;

type Repository<'a> = &'a dyn Fn() -> Builder;

macro_rules! on_each_repository {
    ($($test:ident),* $(,)?) => {
        mod memory {$(
            #[test]
            fn $test() {
                super::$test(&super::builder);
            }
        )*}

        #[cfg(feature = "sqlite")]
        mod stored {
            $(fn $test(database: &crate::support::database::Database) {
                super::$test(&|| database.node(&[]));
            })*
            on_each_database!($($test),*);
        }
    };
}

on_each_repository!(
    a_restart_skips_completed_steps_and_goes_on_from_the_checkpoint,
    branches_follow_outcomes_and_failures,
    an_instance_completes_once,
    a_running_instance_is_refused_and_can_be_stopped,
    skips_are_limited_and_recorded_with_place_and_cause,
    a_shutdown_stops_an_execution_at_its_next_commit,
    old_instances_of_a_series_are_forgotten_and_others_are_not,
);

type Log = Arc<Mutex<Vec<String>>>;

fn note(log: &Log, what: &'static str) -> impl Fn(&mut Step) -> StepResult<Repeat> + use<> {
    let log = log.clone();
    move |_| {
        log.lock().unwrap().push(what.to_owned());
        Ok(Repeat::Finished)
    }
}

fn drain(log: &Log) -> String {
    std::mem::take(&mut *log.lock().unwrap()).join(" ")
}

fn a_restart_skips_completed_steps_and_goes_on_from_the_checkpoint(repository: Repository) {
    let log = Log::default();
    let written = log.clone();
    let job = BatchJob::new("job")
        .tasklet("once", note(&log, "once"))
        .tasklet("always", note(&log, "always"))
        .rerun_on_restart()
        .tasklet("count", |step| {
            let calls = step.get("calls")?.unwrap_or(0) + 1;
            step.set("calls", &calls)?;
            assert!(calls != 2 || step.execution().number > 1, "at the second call");
            Ok(if calls < 3 { Repeat::Continue } else { Repeat::Finished })
        })
        .chunks("copy", move |step| {
            let (written, fails) = (written.clone(), step.execution().number == 2);
            let chunks =
                Chunks::read(count_to(step.get::<i64>("calls")?.unwrap() * 3)).process(move |number| {
                    match number {
                        8 if fails => Err("eight".into()),
                        _ => Ok((number != 2).then_some(number)),
                    }
                });
            let write = move |items: &[i64], _: &mut Step| {
                written.lock().unwrap().push(format!("{items:?}"));
                Ok(())
            };
            Ok(chunks.write_with(write).size(3))
        });
    let batch = open_on(repository(), job);
    assert_has(
        &launch(&batch).unwrap_err().to_string(),
        &["execution 1", "step `count` failed: it panicked: at the second call"],
    );
    assert_eq!((drain(&log), &latest(&batch).context()["calls"]), ("once always".into(), &1.into()));

    let error = launch(&batch).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BatchFailed);
    assert_has(&error.to_string(), &["step `copy` failed: item 8: eight"]);
    assert_eq!(
        (drain(&log), counts(&latest(&batch).steps[3])),
        ("always [1, 3] [4, 5, 6]".into(), [6, 1, 5, 0])
    );

    let execution = launch(&batch).unwrap();
    assert_eq!(
        (drain(&log), counts(&execution.steps[3]), execution.number),
        ("always [7, 8, 9]".into(), [9, 1, 8, 0], 3)
    );
    let statuses: Vec<_> = batch
        .executions(Some("job"), None, 9)
        .wait()
        .unwrap()
        .iter()
        .map(|execution| execution.status)
        .collect();
    assert_eq!(statuses, [Status::Completed, Status::Failed, Status::Failed]);
}

fn branches_follow_outcomes_and_failures(repository: Repository) {
    let log = Log::default();
    let job = BatchJob::new("job")
        .tasklet("decide", |step| {
            match step.parameter("day")?.to_owned().as_str() {
                "broken" => return Err("no calendar".into()),
                day => step.set_outcome(day),
            }
            Ok(Repeat::Finished)
        })
        .on_outcome("holiday", Next::Complete)
        .on_outcome("short", Next::step("report"))
        .on_failure(Next::step("alert"))
        .tasklet("settle", note(&log, "settle"))
        .tasklet("report", note(&log, "report"))
        .then(Next::Complete)
        .tasklet("alert", note(&log, "alert"))
        .then(Next::Fail);
    let batch = open_on(repository(), job);
    for (day, path) in [("normal", "settle report"), ("short", "report"), ("holiday", "")] {
        batch.launch("job", Parameters::new().with("day", day)).wait().unwrap();
        assert_eq!(drain(&log), path);
    }
    assert_has(
        &batch.launch("job", Parameters::new().with("day", "broken")).wait().unwrap_err().to_string(),
        &["no calendar"],
    );
    assert_eq!(drain(&log), "alert");
    assert_has(
        &batch.launch("job", Parameters::new().with("days", 1)).wait().unwrap_err().to_string(),
        &["did you mean `days`"],
    );
}

fn an_instance_completes_once(repository: Repository) {
    let log = Log::default();
    let again = BatchJob::new("again").tasklet("step", note(&log, "again")).allow_start_if_complete();
    let batch =
        open_on(repository().batch_job(again), BatchJob::new("job").tasklet("step", note(&log, "job")));
    let launch = |job, parameters| batch.launch(job, parameters).wait();
    launch("job", Parameters::new().with("a", "1").with("b", "예약\0")).unwrap();
    let error =
        launch("job", Parameters::new().with("b", "예약\0").with("a", 1).with_extra("limit", 5)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AlreadyComplete);
    assert_has(&error.to_string(), &["execution 1", "already complete"]);
    launch("job", Parameters::new().with("a", "1, b=예약\0")).unwrap();
    assert_eq!([(); 2].map(|()| launch("again", Parameters::new()).unwrap().number), [1, 2]);
    assert_eq!(drain(&log), "job job again again");

    let replies = [(); 6].map(|()| batch.launch("job", Parameters::new().with_next_run_id()));
    let mut run_ids = replies.map(|reply| reply.wait().unwrap().parameters.get("run_id").unwrap().to_owned());
    run_ids.sort();
    assert_eq!(run_ids, ["1", "2", "3", "4", "5", "6"]);
    assert_has(&launch("jobs", Parameters::new()).unwrap_err().to_string(), &["did you mean `job`"]);
}

pub fn endless() -> BatchJob {
    BatchJob::new("job").tasklet("spin", |step| {
        std::thread::sleep(millis(10));
        Ok(if step.execution().number == 1 { Repeat::Continue } else { Repeat::Finished })
    })
}

fn a_running_instance_is_refused_and_can_be_stopped(repository: Repository) {
    let batch = open_on(repository(), endless());
    let mut replies = Vec::from([(); 4].map(|()| batch.start("job", Parameters::new())));
    let answers: Vec<_> = replies.drain(..).map(|reply| reply.wait().map_err(|error| error.kind())).collect();
    assert_eq!(answers.iter().filter(|answer| matches!(answer, Err(ErrorKind::AlreadyRunning))).count(), 3);
    batch.stop(1).wait().unwrap();
    eventually(|| latest(&batch).status == Status::Stopped);
    assert_eq!(launch(&batch).unwrap().number, 2);
    assert_eq!(batch.stop(99).wait().unwrap_err().kind(), ErrorKind::UnknownJob);
}

fn skips_are_limited_and_recorded_with_place_and_cause(repository: Repository) {
    #[derive(Default)]
    struct Events(Log);
    impl BatchListener for Events {
        fn started(&self, _: &Execution) {
            panic!("a listener's panic harms nothing");
        }
        fn skipped(&self, item: &SkippedItem) {
            self.0.lock().unwrap().push(item.place.clone());
        }
        fn ended(&self, execution: &Execution) {
            self.0.lock().unwrap().push(execution.status.to_string());
        }
    }
    let log = Log::default();
    let job = BatchJob::new("job").listener(Events(log.clone())).chunks("copy", |step| {
        let chunks = Chunks::read(count_to(10)).process(|number| {
            if number % 4 == 0 { Err(format!("bad {number}").into()) } else { Ok(Some(number)) }
        });
        let write =
            |items: &[i64], _: &mut Step| if items.contains(&5) { Err("five".into()) } else { Ok(()) };
        Ok(chunks.write_with(write).size(5).skip_limit(step.parameter("limit")?.parse()?))
    });
    let batch = open_on(repository(), job);
    let launch = |limit| batch.launch("job", Parameters::new().with_extra("limit", limit)).wait();
    assert_has(&launch(0).unwrap_err().to_string(), &["item 4: bad 4"]);
    assert_has(&launch(1).unwrap_err().to_string(), &["is used up: item 4: bad 4; item 5: five"]);
    assert_has(&launch(2).unwrap_err().to_string(), &["the skip limit of 2 is used up: item 8: bad 8"]);
    let execution = launch(3).unwrap();
    assert_eq!(counts(&execution.steps[0]), [10, 0, 7, 3]);
    let skipped = batch.skipped_items(execution.id, 1, 10).wait().unwrap();
    let skipped: Vec<_> =
        skipped.iter().map(|item| (item.phase, item.place.as_str(), item.cause.as_str())).collect();
    assert_eq!(skipped, [(Phase::Write, "item 5", "five"), (Phase::Process, "item 8", "bad 8")]);
    assert_eq!(drain(&log), "failed failed item 4 item 5 failed item 8 completed");
}

fn a_shutdown_stops_an_execution_at_its_next_commit(repository: Repository) {
    let scheduler = repository().batch_job(endless()).shutdown_timeout(secs(3600)).start().unwrap();
    let (batch, reply) = (scheduler.batch(), scheduler.batch().launch("job", Parameters::new()));
    eventually(|| {
        batch
            .execution(1)
            .wait()
            .unwrap()
            .is_some_and(|execution| execution.steps.iter().any(|step| step.commits > 0))
    });
    scheduler.shutdown().wait().unwrap();
    assert_eq!(
        (latest(&batch).status, reply.wait().unwrap_err().kind()),
        (Status::Stopped, ErrorKind::BatchStopped)
    );
    assert_eq!(launch(&batch).unwrap_err().kind(), ErrorKind::ShutDown);
}

fn old_instances_of_a_series_are_forgotten_and_others_are_not(repository: Repository) {
    let job = BatchJob::new("job").tasklet("step", |step| {
        if step.execution().id == 3 { Err("no".into()) } else { Ok(Repeat::Finished) }
    });
    let batch =
        open_on(repository().history_limit(1).history_max_age(std::time::Duration::from_nanos(1)), job);
    launch(&batch).unwrap();

    (0..5).for_each(|_| drop(batch.launch("job", Parameters::new().with_next_run_id()).wait()));
    let kept = batch.executions(None, None, 10).wait().unwrap();
    assert_eq!(kept.iter().map(|execution| execution.id).collect::<Vec<_>>(), [6, 1]);
    assert_eq!(
        (kept[0].parameters.get("run_id"), launch(&batch).unwrap_err().kind()),
        (Some("5"), ErrorKind::AlreadyComplete)
    );
}

#[test]
fn retries_have_a_limit_and_a_fatal_error_skips_nothing() {
    let run = |failures: u32, fatal: bool, retries: u32| {
        let job = BatchJob::new("job").chunks("copy", move |_| {
            let flaky = move || {
                let calls = AtomicU32::new(0);
                move || {
                    if calls.fetch_add(1, SeqCst) >= failures {
                        Ok(())
                    } else if fatal {
                        Err(StepError::fatal("down"))
                    } else {
                        Err("busy".into())
                    }
                }
            };
            let (process, write) = (flaky(), flaky());
            let chunks = Chunks::read(count_to(3)).process(move |number| process().map(|()| Some(number)));
            Ok(chunks.write_with(move |_, _| write()).retry(retries, millis(1)).skip_limit(9))
        });
        launch(&open(job)).map(|execution| counts(&execution.steps[0])).map_err(|error| error.kind())
    };
    assert_eq!(run(2, true, 2), Ok([3, 0, 3, 0]));
    assert_eq!(run(3, true, 2), Err(ErrorKind::BatchFailed));
    assert_eq!(run(3, false, 2), Ok([3, 0, 2, 1]));
}

#[test]
fn a_scheduled_launch_is_one_instance_for_each_slot_and_a_retry_restarts_it() {
    let has_failed = AtomicBool::new(false);
    let job = BatchJob::new("job").tasklet("step", move |_| {
        if has_failed.swap(true, SeqCst) { Ok(Repeat::Finished) } else { Err("once".into()) }
    });
    let nightly =
        Job::from_fn("nightly", cron("@daily"), |context: Context| context.launch("job").wait()).retries(1);
    let (mut simulation, _) =
        simulate_with(builder().batch_job(job), [nightly, idle("other", Trigger::on_demand())]);
    simulation.advance(secs(2 * 86_400));
    let executions = simulation.scheduler().batch().executions(None, None, 9).wait().unwrap();
    let seen: Vec<_> = executions
        .iter()
        .rev()
        .map(|execution| format!("{} {}", execution.parameters, execution.status))
        .collect();
    assert_eq!(
        seen,
        [
            "slot=2027-03-02T00:00:00Z failed",
            "slot=2027-03-02T00:00:00Z completed",
            "slot=2027-03-03T00:00:00Z completed"
        ]
    );
}

#[test]
fn a_wrong_definition_stops_start_up() {
    let step = |job: BatchJob, name| job.tasklet(name, |_| Ok(Repeat::Finished));
    let job = || BatchJob::new("job");
    for (job, words) in [
        (job(), "must begin with a step"),
        (step(step(job(), "a"), "a"), "two steps are named `a`"),
        (step(step(job(), "first").then(Next::step("secnd")), "second"), "did you mean `second`"),
        (step(job(), "a").on_failure(Next::step("a")), "no later step"),
    ] {
        assert_has(&builder().batch_job(job).start().unwrap_err().to_string(), &[words]);
    }
}

#[test]
fn a_stop_during_the_wait_for_a_retry_is_no_failure() {
    let has_tried = Arc::new(AtomicBool::new(false));
    let flag = has_tried.clone();
    let job = BatchJob::new("job").chunks("copy", move |_| {
        let flag = flag.clone();
        let write =
            move |_: &[i64], _: &mut Step| Err(format!("tried before: {}", flag.swap(true, SeqCst)).into());
        Ok(Chunks::read(count_to(3)).write_with(write).retry(1, secs(3600)).skip_limit(9))
    });
    let batch = open(job.on_failure(Next::Complete));
    let reply = batch.launch("job", Parameters::new());
    eventually(|| has_tried.load(SeqCst));
    batch.stop(1).wait().unwrap();
    assert_eq!(
        (reply.wait().unwrap_err().kind(), counts(&latest(&batch).steps[0])),
        (ErrorKind::BatchStopped, [0; 4])
    );
}
