//! Real threads and real Tokio runtimes. These check order and counts, never timing.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
        mpsc,
    },
    thread,
};

use scheduled_runtime::{
    Context, ErrorKind, Job, JobQuery, Listener, Outcome, Run, Scheduler, Trigger, jiff::Timestamp,
};

use crate::support::*;

fn at_once() -> Trigger {
    Trigger::once_after(secs(0))
}

#[track_caller]
fn first_run(scheduler: &Scheduler, id: &str) -> Run {
    eventually(|| !scheduler.history(id, 1).wait().unwrap().is_empty());
    scheduler.history(id, 1000).wait().unwrap().pop().unwrap()
}

#[test]
fn each_pool_has_its_own_named_threads() {
    let scheduler = builder().pool_size(2).thread_name_prefix("shared-").pool("reports", 2).start().unwrap();
    let (names, all_running) = (Arc::new(Mutex::new(BTreeSet::new())), Arc::new(Barrier::new(7)));
    for number in 0..7 {
        let (names, all_running) = (names.clone(), all_running.clone());
        let job = Job::from_fn(number.to_string(), at_once(), move |_| {
            all_running.wait();
            names.lock().unwrap().insert(thread::current().name().unwrap().to_owned());
        });
        scheduler
            .add(match number {
                0..2 => job,
                2..4 => job.pool("reports"),
                _ => job.r#async(),
            })
            .wait()
            .unwrap();
    }
    eventually(|| names.lock().unwrap().len() == 7);
    assert_eq!(
        Vec::from_iter(names.lock().unwrap().clone()),
        ["reports-1", "reports-2", "shared-1", "shared-2", "task-1", "task-2", "task-3"]
    );
    scheduler.shutdown().wait().unwrap();
}

#[test]
fn no_body_starts_before_its_slot_and_a_rate_keeps_its_grid() {
    let heard = Arc::<Heard>::default();
    let scheduler = builder().listener(heard.clone()).start().unwrap();
    let on_time = |context: Context| assert!(Timestamp::now() >= context.scheduled_at());
    let rate = Job::from_fn("rate", Trigger::fixed_rate(millis(3)).times(50), on_time)
        .misfire(scheduled_runtime::Misfire::RunAll);
    let timers = (0..200).map(|number| {
        Job::from_fn(number.to_string(), Trigger::once_at(Timestamp::now() + millis(number)), on_time)
    });
    scheduler.add_all(timers.chain([rate])).wait().unwrap();
    eventually(|| heard.runs().len() == 250);
    assert!(heard.runs().iter().all(|run| run.outcome.is_success() && run.started_at >= run.scheduled_at));
    assert!(
        of("rate", &heard.runs())
            .windows(2)
            .all(|pair| pair[1].scheduled_at == pair[0].scheduled_at + millis(3))
    );
}

#[tokio::test]
async fn futures_use_the_callers_runtime_and_only_async_leaves_the_thread() {
    let scheduler = builder().start().unwrap();
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let job = Job::from_async_fn("job", at_once(), move |_| {
        let sender = sender.clone();
        async move {
            tokio::time::sleep(millis(1)).await;
            sender
                .send((thread::current().name().map(str::to_owned), tokio::runtime::Handle::current().id()))
                .unwrap();
        }
    });
    let runtime = tokio::runtime::Handle::current().id();
    scheduler.add(job.clone()).wait().unwrap();
    assert_eq!(receiver.recv().await.unwrap(), (Some("scheduling-1".to_owned()), runtime));
    scheduler.replace(job.r#async()).await.unwrap();
    assert_eq!(receiver.recv().await.unwrap(), (thread::current().name().map(str::to_owned), runtime));
    scheduler.shutdown().await.unwrap();
}

#[test]
fn a_run_whose_runtime_is_gone_is_reported() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let scheduler = runtime.block_on(async { builder().start() }).unwrap();
    drop(runtime);
    scheduler.add(Job::from_async_fn("job", at_once(), |_| async {}).r#async()).wait().unwrap();
    assert_has(&first_run(&scheduler, "job").outcome.to_string(), &["failed", "Tokio runtime"]);
}

#[test]
fn a_timeout_and_a_cancel_reach_real_runs() {
    let scheduler = builder().pool_size(3).start().unwrap();
    let until_told = |context: Context| eventually(|| context.is_cancelled());
    let jobs = [
        Job::from_fn("plain", at_once(), until_told).timeout(millis(20)),
        Job::from_async_fn("driven", at_once(), |_| std::future::pending::<()>()).timeout(millis(20)),
        Job::from_async_fn("task", at_once(), |_| std::future::pending::<()>()).timeout(millis(20)).r#async(),
        Job::from_async_fn("cancelled", at_once(), |context| async move { context.cancelled().await })
            .retries(3),
    ];
    scheduler.add_all(jobs).wait().unwrap();
    for id in ["plain", "driven", "task"] {
        assert_eq!(first_run(&scheduler, id).outcome, Outcome::TimedOut);
    }
    eventually(|| scheduler.job("cancelled").wait().unwrap().unwrap().running == 1);
    scheduler.cancel("cancelled").wait().unwrap();
    assert_eq!(first_run(&scheduler, "cancelled").outcome, Outcome::Cancelled);
    assert_eq!(scheduler.job("cancelled").wait().unwrap().unwrap().retry_at, None);
}

#[test]
fn shutdown_from_a_run_waits_for_the_others_but_not_for_callers() {
    let scheduler = builder().pool_size(3).shutdown_timeout(secs(3600)).start().unwrap();
    let (all_running, other_ended) = (Arc::new(Barrier::new(3)), Arc::new(AtomicBool::new(false)));
    for id in ["caller", "second caller", "other"] {
        let (all_running, other_ended) = (all_running.clone(), other_ended.clone());
        scheduler.add(Job::from_fn(id, at_once(), move |context| {
            all_running.wait();
            if id == "other" {
                eventually(|| context.is_cancelled());
                thread::sleep(millis(50));
                other_ended.store(true, SeqCst);
            } else {
                context.scheduler().shutdown().wait().unwrap();
                assert!(other_ended.load(SeqCst));
            }
        }));
    }
    scheduler.stopped().wait().unwrap();
    let outcomes: Vec<_> =
        scheduler.activity(10).wait().unwrap().recent.iter().map(|run| run.outcome.as_str()).collect();
    assert_eq!(outcomes, ["succeeded", "succeeded", "interrupted"]);
}

#[test]
fn a_listener_may_shut_the_scheduler_down_and_wait() {
    struct Stopper(Mutex<mpsc::Receiver<Scheduler>>);
    impl Listener for Stopper {
        fn completed(&self, _: &Run) {
            self.0.lock().unwrap().recv().unwrap().shutdown().wait().unwrap();
        }
    }
    let (sender, receiver) = mpsc::channel();
    let scheduler = builder().listener(Stopper(Mutex::new(receiver))).start().unwrap();
    sender.send(scheduler.clone()).unwrap();
    scheduler.add(idle("job", Trigger::fixed_delay(millis(1))));
    scheduler.stopped().wait().unwrap();
    assert_eq!(scheduler.job("job").wait().unwrap().unwrap().runs, 1);
}

#[test]
fn a_closure_may_call_the_scheduler_as_it_is_dropped() {
    struct Guard(Scheduler);
    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.replace(idle("dropped", Trigger::on_demand())).wait().unwrap();
        }
    }
    let scheduler = builder().start().unwrap();
    let guarded = |trigger| {
        let guard = Guard(scheduler.clone());
        Job::from_fn("job", trigger, move |_| drop(guard.0.clone()))
    };
    let was_dropped = || eventually(|| scheduler.remove("dropped").wait().is_ok());
    scheduler.add(guarded(Trigger::on_demand())).wait().unwrap();
    assert_eq!(scheduler.add(guarded(at_once())).wait().unwrap_err().kind(), ErrorKind::DuplicateJob);
    was_dropped();
    scheduler.replace(guarded(Trigger::once_after(millis(200)))).wait().unwrap();
    was_dropped();
    first_run(&scheduler, "job");
    was_dropped();
}

fn meddle(scheduler: &Scheduler, seed: u32, body: impl Fn(Context) + Send + Sync + 'static) {
    let id = (seed / 16 % 8).to_string();
    let often = Trigger::fixed_rate(std::time::Duration::from_micros(200));
    let answer = match seed % 11 {
        0..2 => scheduler.replace(Job::from_fn(id, often, body)).wait(),
        2 => scheduler.add(Job::from_fn(id, often, body).pool("other")).wait(),
        3 => scheduler.remove(id).wait(),
        4 => scheduler.pause(id).wait(),
        5..7 => scheduler.resume(id).wait(),
        7 => scheduler.reschedule(id, often).wait(),
        8 => scheduler.run_now(id).wait(),
        9 => scheduler.set_data(id, &seed).wait(),
        _ => scheduler.jobs(JobQuery::new()).wait().map(drop),
    };
    let expected =
        [ErrorKind::UnknownJob, ErrorKind::DuplicateJob, ErrorKind::AlreadyRunning, ErrorKind::ShutDown];
    assert!(answer.err().is_none_or(|error| expected.contains(&error.kind())));
}

#[test]
fn calls_from_many_threads_and_bodies_neither_deadlock_nor_overlap() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    static RUNS: AtomicU32 = AtomicU32::new(0);
    static RUNNING: [AtomicBool; 8] = [const { AtomicBool::new(false) }; 8];
    fn seed() -> u32 {
        CALLS.fetch_add(1, SeqCst).wrapping_mul(2_654_435_761) >> 8
    }
    fn body(context: Context) {
        let running = &RUNNING[context.job_id().parse::<usize>().unwrap()];
        assert!(!running.swap(true, SeqCst));
        meddle(context.scheduler(), seed(), body);
        RUNS.fetch_add(1, SeqCst);
        running.store(false, SeqCst);
    }
    let heard = Arc::<Heard>::default();
    let scheduler = builder().pool_size(4).pool("other", 2).listener(heard.clone()).start().unwrap();
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                while RUNS.load(SeqCst) < 3000 {
                    meddle(&scheduler, seed(), body);
                    thread::yield_now();
                }
            });
        }
    });
    scheduler.shutdown().wait().unwrap();
    assert!(heard.runs().len() >= 3000 && heard.runs().iter().all(|run| run.outcome.is_success()));
}

/// Threads step aside for each other during brief runs, though only an optimized build is that quick.
#[test]
fn long_runs_among_many_brief_ones_hold_only_their_own_threads() {
    let scheduler = builder().pool_size(4).start().unwrap();
    let (done, slot) = (Arc::new(AtomicU32::new(0)), Timestamp::now() + millis(300));
    let job = |number: u32| {
        let done = done.clone();
        Job::from_fn(number.to_string(), Trigger::once_at(slot), move |_| {
            done.fetch_add(1, SeqCst);
            if number % 5000 == 4999 {
                eventually(|| done.load(SeqCst) == 19_000);
            }
        })
    };
    scheduler.add_all((0..19_000).map(job)).wait().unwrap();
    eventually(|| done.load(SeqCst) == 19_000);
    scheduler.shutdown().wait().unwrap();
}

#[test]
fn a_task_that_blocks_holds_up_no_other_that_is_due_with_it() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let scheduler = runtime.block_on(async { builder().start() }).unwrap();
    let (both, slot) = (Arc::new(Barrier::new(2)), Timestamp::now() + millis(100));
    let job = |id| {
        let both = both.clone();
        let body = move |_| {
            let both = both.clone();
            async move { _ = both.wait() }
        };
        Job::from_async_fn(id, Trigger::once_at(slot), body).r#async()
    };
    scheduler.add_all(["a", "b"].map(job)).wait().unwrap();
    assert!(["a", "b"].iter().all(|id| first_run(&scheduler, id).outcome.is_success()));
    scheduler.shutdown().wait().unwrap();
}

#[test]
fn tasks_that_fill_their_pool_leave_room_for_plain_functions() {
    let scheduler = builder().async_pool_size(2).start().unwrap();
    let busy = |number: u32| {
        Job::from_async_fn(number.to_string(), Trigger::fixed_rate(millis(1)), |_| {
            tokio::time::sleep(millis(2))
        })
        .r#async()
        .misfire(scheduled_runtime::Misfire::RunAll)
    };
    scheduler.add_all((0..8).map(busy)).wait().unwrap();
    first_run(&scheduler, "7");
    scheduler.add(idle("plain", at_once()).r#async()).wait().unwrap();
    assert!(first_run(&scheduler, "plain").outcome.is_success());
    scheduler.shutdown().wait().unwrap();
}
