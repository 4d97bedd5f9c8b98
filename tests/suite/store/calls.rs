//! Calls on stored jobs, with the nodes in this process.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use scheduled_runtime::{
    Context, ErrorKind, Job, JobQuery, Listener, Misfire, Outcome, Run, Scheduler, SkipReason, State,
    Trigger,
    cron::{Cron, Dialect},
    jiff::{Timestamp, tz::TimeZone},
    scheduled,
};
use serde_json::json;

use super::*;
use crate::support::*;

on_each_database!(
    an_added_job_goes_on_after_a_restart_with_its_data_and_count,
    pauses_retries_and_history_outlive_the_process,
    slots_missed_in_downtime_follow_the_misfire_policy,
    every_trigger_comes_back_as_it_was_stored,
    ids_compare_byte_for_byte_and_stay_text,
    refused_calls_change_nothing,
    calls_take_effect_in_the_order_made,
    an_edit_on_one_node_binds_the_others,
    an_edit_beats_the_run_and_cancel_reaches_its_node,
    max_concurrent_holds_across_nodes,
    a_backlog_runs_once_on_two_nodes,
    a_deploy_applies_at_once_and_keeps_what_has_not_changed,
    added_jobs_follow_their_handlers_attribute,
    a_node_that_lacks_the_handler_leaves_the_job_alone,
    bodies_and_listeners_may_call_the_store,
    busy_local_jobs_do_not_keep_stored_ones_out,
    a_job_that_waits_for_a_thread_can_still_be_removed,
    a_deploy_that_drops_a_trigger_leaves_no_delay_stuck,
    an_update_from_a_node_without_the_handler_takes_effect,
    history_is_pruned_by_count_and_age,
    a_damaged_row_holds_up_no_other_job,
);

#[scheduled(on_demand)]
fn increment(context: Context) -> scheduled_runtime::Result<()> {
    context.set_data(&(context.data::<Option<u32>>()?.unwrap_or(0) + 1))
}

#[scheduled(on_demand, retries = 1, retry_backoff = "1s")]
fn fail_first(context: Context) -> anyhow::Result<()> {
    if context.attempt() == 1 { Err(anyhow::anyhow!("root\0").context("top")) } else { Ok(()) }
}

#[scheduled(on_demand)]
fn until_cancelled(context: Context) {
    context.set_data("from the run").unwrap();
    eventually(|| context.is_cancelled() || context.scheduler().job("release").wait().unwrap().is_some());
}

#[derive(Default)]
struct Gauge {
    now: AtomicU32,
    most: AtomicU32,
}

#[scheduled(fixed_rate = "10ms", async, max_concurrent = 3)]
async fn crowded(gauge: State<Arc<Gauge>>) {
    gauge.most.fetch_max(gauge.now.fetch_add(1, SeqCst) + 1, SeqCst);
    tokio::time::sleep(millis(400)).await;
    gauge.now.fetch_sub(1, SeqCst);
}

#[scheduled(on_demand)]
fn remove_self(context: Context) -> scheduled_runtime::Result<()> {
    context.scheduler().remove(context.job_id()).wait()
}

fn counter(id: &str, trigger: Trigger) -> Job {
    Job::from_handler(id, trigger, "increment")
}

fn stop(scheduler: &Scheduler) {
    scheduler.shutdown().wait().unwrap();
}

fn an_added_job_goes_on_after_a_restart_with_its_data_and_count(database: &Database) {
    let first = database.node(&["increment"]).start().unwrap();
    first.add(counter("job", Trigger::fixed_delay(millis(50)).times(1000)).data(&100)).wait().unwrap();
    wait_for_runs(&first, "job", 2);
    stop(&first);
    let before = status(&first, "job");
    assert_eq!(before.data, Some(json!(100 + before.runs)));

    let second = database.node(&["increment"]).start().unwrap();
    wait_for_runs(&second, "job", before.runs as usize + 2);
    stop(&second);
    let after = status(&second, "job");
    assert_eq!((after.data, after.stored, after.declared), (Some(json!(100 + after.runs)), true, false));
    assert!(
        (999..=1000).contains(&(after.remaining.unwrap() + after.runs as u32)),
        "one slot may be claimed and handed back"
    );
}

fn pauses_retries_and_history_outlive_the_process(database: &Database) {
    let first = database.node(&["fail_first"]).node_name("first").start().unwrap();
    first
        .add(
            Job::from_handler("job", Trigger::once_at(at("2020-01-01T00:00:00Z")), "fail_first")
                .retry_backoff(secs(3)),
        )
        .wait()
        .unwrap();
    wait_for_runs(&first, "job", 1);
    first.pause("job").wait().unwrap();
    stop(&first);

    let second = database.node(&["fail_first"]).node_name("second").start().unwrap();
    let job = status(&second, "job");
    assert!(job.paused && job.retry_at.is_some());
    assert_eq!(second.jobs(JobQuery::new().failing()).wait().unwrap().jobs[0].id, "job");
    second.resume("job").wait().unwrap();
    let runs = wait_for_runs(&second, "job", 2);
    assert_eq!(outcomes(&runs), [(1, "failed"), (2, "succeeded")]);
    assert_eq!(runs[0].outcome.failure().unwrap().chain(), ["top", "root\0"]);
    assert_eq!(runs.iter().map(|run| run.node.as_deref().unwrap()).collect::<Vec<_>>(), ["first", "second"]);
    assert!(
        runs[1].started_at >= runs[0].finished_at + secs(3) && second.job("job").wait().unwrap().is_none()
    );
    stop(&second);
}

fn slots_missed_in_downtime_follow_the_misfire_policy(database: &Database) {
    let first = database.node(&["increment"]).start().unwrap();
    let start = Timestamp::now() + secs(3);
    let trigger = Trigger::fixed_rate(millis(100)).start_at(start).end_at(start + millis(450));
    let policies = [Misfire::RunOnce, Misfire::RunAll, Misfire::Skip];
    first
        .add_all(policies.map(|policy| counter(policy.as_str(), trigger.clone()).misfire(policy)))
        .wait()
        .unwrap();
    stop(&first);
    eventually(|| Timestamp::now() > start + secs(1));

    let heard = Arc::<Heard>::default();
    let second =
        database.node(&["increment"]).misfire_threshold(millis(200)).listener(heard.clone()).start().unwrap();
    eventually(|| second.jobs(JobQuery::new()).wait().unwrap().jobs.len() == 1);
    stop(&second);
    let slots = |id| {
        history(&second, id)
            .iter()
            .map(|run| run.scheduled_at.duration_since(start).as_millis())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (slots("run_once"), slots("run_all"), slots("skip")),
        (vec![400], vec![0, 100, 200, 300, 400], vec![])
    );
    assert_eq!((heard.skipped_for(SkipReason::Misfired), heard.runs().len()), (4 + 5, 6));
}

fn every_trigger_comes_back_as_it_was_stored(database: &Database) {
    let scheduler = database.node(&["increment"]).zone("Asia/Seoul").start().unwrap();
    let far = at("2100-01-01T00:00:00.123456789Z");
    let triggers = [
        Trigger::from(Cron::parse_as("0 0 9 ? * 2", Dialect::Quartz).unwrap())
            .zone(TimeZone::get("Europe/Berlin").unwrap())
            .start_at(far),
        cron("@daily")
            .zone(TimeZone::fixed(scheduled_runtime::jiff::tz::offset(-3)))
            .initial_delay(secs(99))
            .end_at(at("9000-01-01T00:00:00Z")),
        Trigger::fixed_rate(std::time::Duration::new(86_400 * 400, 1)).start_at(far).times(7),
        Trigger::fixed_delay(millis(1500)).initial_delay(secs(3600)),
        Trigger::once_at(far),
        Trigger::once_after(secs(3600)),
        Trigger::on_demand(),
    ];
    let job = triggers[1..].iter().cloned().fold(counter("job", triggers[0].clone()), Job::also);
    scheduler.add_all([job, counter("zoned", cron("0 0 9 1 1 *"))]).wait().unwrap();
    let observer = database.node(&[]).zone("UTC").start().unwrap();
    assert_eq!(status(&observer, "job").triggers, triggers);
    assert_has(&status(&observer, "zoned").schedule(), &["Asia/Seoul"]);
    [scheduler, observer].iter().for_each(stop);
}

fn ids_compare_byte_for_byte_and_stay_text(database: &Database) {
    let scheduler = database.node(&["increment"]).start().unwrap();
    let longest = "\0".repeat(200);
    let mut ids = [
        "a",
        "A",
        "a ",
        "á",
        "a\0b",
        "a\x01b",
        "'; DROP TABLE scheduled_jobs; --",
        "100%_?",
        "예약 🎉",
        "\\",
        &longest,
    ];
    let big = json!({ "text": "\0🎉'".repeat(80_000), "float": 0.1 + 0.2 });
    scheduler.add_all(ids.map(|id| counter(id, Trigger::on_demand()))).wait().unwrap();
    scheduler.add(idle("b local", Trigger::on_demand()).local()).wait().unwrap();
    scheduler.set_data("A", &big).wait().unwrap();
    assert_eq!((status(&scheduler, "A").data, status(&scheduler, "a").data), (Some(big), None));
    scheduler.run_now("a\0b").wait().unwrap();
    assert_eq!(wait_for_runs(&scheduler, "a\0b", 1)[0].job_id, "a\0b");

    let list = |query: JobQuery| {
        let pages = std::iter::successors(scheduler.jobs(query.clone()).wait().ok(), |page| {
            scheduler.jobs(query.clone().after(page.next.clone()?)).wait().ok()
        });
        pages.flat_map(|page| page.jobs).map(|job| job.id).collect::<Vec<_>>()
    };
    ids.sort_unstable();
    let mut all = [&ids[..], &["b local", "increment"]].concat();
    all.sort_unstable();
    assert_eq!(list(JobQuery::new().limit(3)), all);
    assert_eq!(list(JobQuery::new().search("%_")), ["100%_?"]);
    assert_eq!(list(JobQuery::new().search("drop t")), ["'; DROP TABLE scheduled_jobs; --"]);
    assert_eq!(list(JobQuery::new().search("🎉")), ["예약 🎉"]);
    stop(&scheduler);
}

fn refused_calls_change_nothing(database: &Database) {
    let scheduler = database.node(&["increment"]).start().unwrap();
    let kind = |reply: scheduled_runtime::Reply<()>| reply.wait().unwrap_err().kind();
    let job = |id: &str| counter(id, cron("@yearly"));
    assert_has(
        &scheduler.add(idle("closure", cron("@daily"))).wait().unwrap_err().to_string(),
        &["closure cannot be stored", "`.local()`"],
    );
    assert_eq!(kind(scheduler.add(job("increment"))), ErrorKind::DuplicateJob);
    assert_eq!(kind(scheduler.add(job("increment").local())), ErrorKind::DuplicateJob);
    assert_eq!(
        kind(scheduler.add_all((0..6000).map(|number| job(&number.to_string())).chain([job("increment")]))),
        ErrorKind::DuplicateJob
    );
    assert_eq!(kind(scheduler.add_all([job("a"), job("a")])), ErrorKind::DuplicateJob);
    assert_eq!(kind(scheduler.add_all([job("a"), job("b").local()])), ErrorKind::InvalidJob);
    assert_eq!(kind(scheduler.add(job("a").pool("none"))), ErrorKind::InvalidJob);
    assert_eq!(kind(scheduler.pause("nobody")), ErrorKind::UnknownJob);
    assert_eq!(kind(scheduler.reschedule("increment", cron("0 0 0 1 1 ? 2020"))), ErrorKind::InvalidSchedule);
    assert_eq!(
        scheduler
            .jobs(JobQuery::new())
            .wait()
            .unwrap()
            .jobs
            .iter()
            .map(JobStatus::schedule)
            .collect::<Vec<_>>(),
        ["on demand"]
    );
    stop(&scheduler);
    assert_eq!(kind(scheduler.pause("increment")), ErrorKind::ShutDown);
}

fn calls_take_effect_in_the_order_made(database: &Database) {
    let scheduler = database.node(&["increment"]).start().unwrap();
    scheduler.add(counter("job", cron("@yearly")));
    (0..20).for_each(|number| drop(scheduler.set_data("job", &number)));
    scheduler.pause("job");
    stop(&scheduler);
    let job = status(&database.observer(), "job");
    assert_eq!((job.data, job.paused), (Some(json!(19)), true));
}

fn an_edit_on_one_node_binds_the_others(database: &Database) {
    let (worker, operator) = (database.node(&["increment"]).start().unwrap(), database.observer());
    worker.add(counter("job", cron("@yearly"))).wait().unwrap();
    operator.reschedule("job", Trigger::fixed_delay(millis(1))).wait().unwrap();
    for round in 1..4 {
        wait_for_runs(&operator, "job", 5 * round);
        operator.pause("job").wait().unwrap();
        let job = status(&operator, "job");
        std::thread::sleep(millis(300));
        eventually(|| status(&operator, "job").running == 0);
        assert_eq!(status(&operator, "job").runs, job.runs + u64::from(job.running));
        operator.resume("job").wait().unwrap();
    }
    operator.remove("job").wait().unwrap();
    eventually(|| database.number("SELECT COUNT(*) FROM scheduled_jobs") == 1);
    [worker, operator].iter().for_each(stop);
}

fn an_edit_beats_the_run_and_cancel_reaches_its_node(database: &Database) {
    let (worker, operator) =
        (database.node(&["until_cancelled"]).pool_size(2).start().unwrap(), database.observer());
    let job = |trigger| Job::from_handler("job", trigger, "until_cancelled");
    let is_running = || operator.activity(10).wait().unwrap().running.iter().any(|run| run.job_id == "job");
    worker.add(job(Trigger::fixed_delay(secs(3600)))).wait().unwrap();
    eventually(is_running);
    assert_eq!(operator.run_now("job").wait().unwrap_err().kind(), ErrorKind::AlreadyRunning);
    operator.cancel("job").wait().unwrap();
    assert_eq!(wait_for_runs(&operator, "job", 1)[0].outcome, Outcome::Cancelled);

    operator.run_for("job", START).wait().unwrap();
    eventually(is_running);
    operator.remove("job").wait().unwrap();
    worker.add(job(Trigger::fixed_delay(secs(3600))).data("from the edit")).wait().unwrap();
    std::thread::sleep(millis(700));
    assert_eq!(status(&operator, "job").running, 1, "the new job waits for the old run");
    operator.pause("job").wait().unwrap();
    worker.add(idle("release", Trigger::on_demand()).local()).wait().unwrap();
    let runs = wait_for_runs(&operator, "job", 2);
    assert_eq!((&runs[1].outcome, runs[1].scheduled_at, runs[1].manual), (&Outcome::Succeeded, START, true));
    assert_eq!(status(&operator, "job").data, Some(json!("from the edit")));
    [worker, operator].iter().for_each(stop);
}

fn a_backlog_runs_once_on_two_nodes(database: &Database) {
    let heard = Arc::<Heard>::default();
    let nodes = [(); 2]
        .map(|()| database.node(&["increment"]).lease(secs(60)).listener(heard.clone()).start().unwrap());
    let job = |number: u32| {
        counter(&number.to_string(), Trigger::fixed_rate(millis(1)).times(2))
            .r#async()
            .misfire(Misfire::RunAll)
    };
    nodes[0].add_all((0..2000).map(job)).wait().unwrap();
    eventually(|| database.number("SELECT COUNT(*) FROM scheduled_jobs") == 1);
    nodes.iter().for_each(stop);
    let slots: std::collections::HashSet<_> =
        heard.runs().into_iter().map(|run| (run.job_id, run.scheduled_at)).collect();
    assert_eq!(
        (slots.len(), heard.runs().len(), database.number("SELECT COUNT(*) FROM scheduled_runs")),
        (4000, 4000, 4000)
    );
}

fn max_concurrent_holds_across_nodes(database: &Database) {
    let gauge = Arc::<Gauge>::default();
    let nodes = [(); 3]
        .map(|()| database.node(&["crowded"]).async_pool_size(2).state(gauge.clone()).start().unwrap());
    wait_for_runs(&nodes[0], "crowded", 12);
    eventually(|| gauge.most.load(SeqCst) >= 3);
    nodes.iter().for_each(stop);
    assert_eq!(gauge.most.load(SeqCst), 3);
    assert!(status(&nodes[0], "crowded").skips > 0);
}

fn a_deploy_applies_at_once_and_keeps_what_has_not_changed(database: &Database) {
    let deploy = |settings: &[(&str, &str)]| {
        let builder = settings.iter().fold(database.node(&["increment"]), |builder, (key, value)| {
            builder.job_setting("increment", key, value)
        });
        builder.start().unwrap()
    };
    stop(&deploy(&[("cron", "@yearly")]));
    let hourly = [("fixed_rate", "1h"), ("times", "5")];
    let node = deploy(&hourly);
    wait_for_runs(&node, "increment", 1);
    let next = status(&node, "increment").next_at;
    stop(&node);

    let node = deploy(&[hourly[0], hourly[1], ("timeout", "1m")]);
    let job = status(&node, "increment");
    assert_eq!((job.next_at, job.remaining, job.data), (next, Some(4), Some(json!(1))));
    node.reschedule("increment", cron("@monthly")).wait().unwrap();
    node.pause("increment").wait().unwrap();
    stop(&node);

    let node = deploy(&[hourly[0], hourly[1], ("timeout", "1m")]);
    assert_has(&status(&node, "increment").schedule(), &["1st of the month"]);
    stop(&node);
    let node = deploy(&[("cron", "@hourly")]);
    let job = status(&node, "increment");
    assert!(job.schedule().starts_with("every hour") && job.paused && job.runs == 1);
    stop(&node);
}

fn added_jobs_follow_their_handlers_attribute(database: &Database) {
    let old =
        database.node(&["increment"]).pool("old", 1).job_setting("increment", "pool", "old").start().unwrap();
    old.add(counter("job", Trigger::on_demand())).wait().unwrap();
    stop(&old);
    let new = database.node(&["increment"]).job_setting("increment", "async", true).start().unwrap();
    new.run_now("job").wait().unwrap();
    assert_eq!(wait_for_runs(&new, "job", 1)[0].pool, "async");
    stop(&new);
}

fn a_node_that_lacks_the_handler_leaves_the_job_alone(database: &Database) {
    stop(&database.node(&["increment"]).start().unwrap());
    let other = database.node(&["fail_first"]).start().unwrap();
    other.run_now("increment").wait().unwrap();
    other.run_now("fail_first").wait().unwrap();
    wait_for_runs(&other, "fail_first", 2);
    let job = status(&other, "increment");
    assert!(job.orphaned && job.runs == 0 && job.running == 0);

    let able = database.node(&["increment"]).start().unwrap();
    wait_for_runs(&other, "increment", 1);
    assert!(!status(&other, "increment").orphaned);
    assert_eq!(other.nodes().wait().unwrap().iter().filter(|node| node.alive).count(), 2);
    [other, able].iter().for_each(stop);
}

fn bodies_and_listeners_may_call_the_store(database: &Database) {
    struct Chain(Arc<Mutex<Option<Scheduler>>>);
    impl Listener for Chain {
        fn completed(&self, run: &Run) {
            let scheduler = self.0.lock().unwrap().clone().unwrap();
            match run.job_id.as_str() {
                "job" => scheduler.run_now("increment").wait().unwrap(),
                _ => scheduler.shutdown().wait().unwrap(),
            }
        }
    }
    let shared = Arc::new(Mutex::new(None));
    let scheduler =
        database.node(&["increment", "remove_self"]).listener(Chain(shared.clone())).start().unwrap();
    *shared.lock().unwrap() = Some(scheduler.clone());
    scheduler.add(Job::from_handler("job", Trigger::fixed_rate(millis(1)), "remove_self")).wait().unwrap();
    scheduler.stopped().wait().unwrap();
    assert_eq!(
        (outcomes(&history(&scheduler, "job")), history(&scheduler, "increment").len()),
        (vec![(1, "succeeded")], 1)
    );
    assert!(shared.lock().unwrap().take().unwrap().job("job").wait().unwrap().is_none());
}

fn busy_local_jobs_do_not_keep_stored_ones_out(database: &Database) {
    let scheduler = database.node(&["increment"]).start().unwrap();
    let hog =
        |id| Job::from_fn(id, Trigger::fixed_delay(millis(1)), |_| std::thread::sleep(millis(100))).local();
    scheduler.add_all([hog("a"), hog("b")]).wait().unwrap();
    scheduler.run_now("increment").wait().unwrap();
    assert_eq!(outcomes(&wait_for_runs(&scheduler, "increment", 1)), [(1, "succeeded")]);
    stop(&scheduler);
}

fn a_job_that_waits_for_a_thread_can_still_be_removed(database: &Database) {
    let scheduler = database.node(&["increment"]).start().unwrap();
    let hog = Job::from_fn("hog", Trigger::once_after(secs(0)), |context: Context| {
        eventually(|| context.is_cancelled())
    });
    scheduler.add(hog.local()).wait().unwrap();
    eventually(|| status(&scheduler, "hog").running == 1);
    scheduler.add(counter("job", Trigger::once_after(secs(0)))).wait().unwrap();
    std::thread::sleep(secs(2));
    scheduler.remove("job").wait().unwrap();
    scheduler.cancel("hog").wait().unwrap();
    scheduler.run_now("increment").wait().unwrap();
    wait_for_runs(&scheduler, "increment", 1);
    stop(&scheduler);
    assert_eq!(history(&scheduler, "job"), []);
}

#[scheduled(fixed_delay = "1h", retries = 1, retry_backoff = "1h")]
#[scheduled(cron = "@yearly")]
fn two_triggers() -> Result<(), &'static str> {
    Err("no")
}

fn a_deploy_that_drops_a_trigger_leaves_no_delay_stuck(database: &Database) {
    let old = database.node(&["two_triggers"]).start().unwrap();
    wait_for_runs(&old, "two_triggers", 1);
    stop(&old);
    let new =
        database.node(&["two_triggers"]).job_setting("two_triggers", "fixed_delay", "1h").start().unwrap();
    assert!(status(&new, "two_triggers").next_at.is_some());
    stop(&new);
}

fn an_update_from_a_node_without_the_handler_takes_effect(database: &Database) {
    let (worker, operator) = (database.node(&["fail_first"]).start().unwrap(), database.observer());
    worker
        .add(Job::from_handler("job", Trigger::on_demand(), "fail_first").retry_backoff(secs(3600)))
        .wait()
        .unwrap();
    operator.update("job", scheduled_runtime::Update::new().retries(0)).wait().unwrap();
    operator.run_now("job").wait().unwrap();
    wait_for_runs(&worker, "job", 1);
    assert_eq!(status(&worker, "job").retry_at, None);
    [worker, operator].iter().for_each(stop);
}

fn history_is_pruned_by_count_and_age(database: &Database) {
    let scheduler = database.node(&["increment"]).start().unwrap();
    scheduler.add(counter("job", Trigger::fixed_delay(millis(1)).times(30))).wait().unwrap();
    wait_for_runs(&scheduler, "job", 30);
    stop(&scheduler);
    let by_count = database.node(&[]).history_limit(10).start().unwrap();
    // The first run is of another sort, since nothing had yet shown the job to be frequent.
    eventually(|| history(&by_count, "job").len() == 11);
    let by_age = database.node(&[]).history_max_age(millis(1)).start().unwrap();
    eventually(|| history(&by_age, "job").is_empty());
    [by_count, by_age].iter().for_each(stop);
}

fn a_damaged_row_holds_up_no_other_job(database: &Database) {
    let scheduler = database.node(&["increment"]).start().unwrap();
    scheduler.add(counter("damaged", cron("@yearly"))).wait().unwrap();
    database.execute("UPDATE scheduled_jobs SET spec = 'nonsense', due_at = 1 WHERE id = 'damaged'");
    scheduler.run_now("increment").wait().unwrap();
    wait_for_runs(&scheduler, "increment", 1);
    assert_has(
        &scheduler.job("damaged").wait().unwrap_err().to_string(),
        &["`damaged`", "replace or remove"],
    );
    assert_eq!(scheduler.jobs(JobQuery::new()).wait().unwrap().jobs.len(), 1);
    scheduler.remove("damaged").wait().unwrap();
    stop(&scheduler);
}
