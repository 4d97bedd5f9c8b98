//! Database servers that fail, and clocks that are wrong.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use scheduled_runtime::{ErrorKind, Job, Trigger, jiff::Timestamp};

use super::*;
use crate::support::{process::output_of, *};

on_each_server!(
    a_wrong_url_or_password_is_a_clear_error_that_shows_no_password,
    through_an_outage_the_process_lives_and_a_living_owner_keeps_its_run,
    each_message_to_and_from_the_store_is_lost_once_in_turn,
    a_node_gets_over_connections_that_go_silent,
    a_write_works_after_a_long_stream_of_reads,
    a_node_whose_clock_is_fast_runs_nothing_early_and_takes_no_living_lease,
);

fn a_wrong_url_or_password_is_a_clear_error_that_shows_no_password(database: &Database) {
    let with_password = |password| database.url.replace("only-for-tests", password);
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let scheme = database.url.split(':').next().unwrap();
    for (url, words) in [
        (with_password("hunter2"), "user, password and database"),
        (with_password("hunter2") + "?pasword=hunter2", "could not open the store"),
        (database.url.clone() + "?sslMode=required", "did you mean `sslmode`"),
        (with_password("1/hunter2"), "percent-encoded"),
        (with_password("hunter2#x"), "percent-encoded"),
        (with_password("12?hunter2"), "percent-encoded"),
        (format!("{scheme}://user:hunter2@{closed_port}/jobs"), "refused"),
        (database.url.clone() + "_missing", "_missing"),
    ] {
        let output = output_of(node_command(&url, &["tick"]).env("SCHEDULED_LEASE", "15s"), 1);
        assert!(
            output.contains(words) && !output.contains("hunter2") && !output.contains("only-for-tests"),
            "{output}"
        );
    }
}

fn through_an_outage_the_process_lives_and_a_living_owner_keeps_its_run(database: &Database) {
    let (url, faults) = proxy::in_front_of(&database.url);
    let owner = Process::start(node_command(&url, &["long"]).env("DEAF", "1"));
    owner.wait_for("start long");
    let other = [Process::start(
        node_command(&url, &["long", "tick", "own"]).env("SCHEDULED_JOBS__TICK__MISFIRE", "run_once"),
    )];
    let caller = Scheduler::builder().only([""; 0]).store(&url).start().unwrap();
    other[0].wait_for("end tick");

    faults.is_down.store(true, SeqCst);
    other[0].wait_for("the store failed");
    eventually(|| !caller.is_healthy());
    assert_eq!(caller.pause("tick").wait().unwrap_err().kind(), ErrorKind::Store);
    let (stored_before, local_before) =
        (printed(&other, "start tick").len(), printed(&other, "start own").len());
    std::thread::sleep(secs(30));
    assert!(
        printed(&other, "start tick").len() == stored_before
            && printed(&other, "start own").len() > local_before + 100
    );

    faults.is_down.store(false, SeqCst);
    eventually(|| printed(&other, "end tick").len() > stored_before + 50 && caller.is_healthy());
    assert!(status(&caller, "tick").skips > 250, "the missed slots make one run");
    assert_eq!(
        (other[0].lines_with("start long").len(), other[0].lines_with("the store failed").len()),
        (0, 1)
    );
    caller.shutdown().wait().unwrap();
}

fn each_message_to_and_from_the_store_is_lost_once_in_turn(database: &Database) {
    let (url, faults) = proxy::in_front_of(&database.url);
    let heard = Arc::<Heard>::default();
    let worker = Scheduler::builder().only(["increment"]).store(url).listener(heard.clone()).start().unwrap();
    let operator = database.observer();
    worker.add(Job::from_handler("job", Trigger::on_demand(), "increment")).wait().unwrap();
    // A claim and its completion take about 40 messages, and more on a new connection.
    for message in 1..=90 {
        faults.cut_in.store(message, SeqCst);
        operator.run_for("job", START + secs(message as u64)).wait().unwrap();
        wait_for_runs(&operator, "job", message as usize);
    }
    faults.cut_in.store(0, SeqCst);
    worker.shutdown().wait().unwrap();
    let runs = history(&operator, "job");
    assert_eq!((slots(&runs), outcomes(&runs)), ((1..=90).collect(), vec![(1, "succeeded"); 90]));
    assert_eq!((status(&operator, "job").data, heard.runs().len()), (Some(90.into()), 90));
}

fn a_node_whose_clock_is_fast_runs_nothing_early_and_takes_no_living_lease(database: &Database) {
    let owner = node(database, &["long"]);
    owner.wait_for("start long");
    let mut command = node_command(&database.url, &["long", "each_second"]);
    let clock = process::FakeClock::new();
    clock.set(120);
    let fast = [Process::start(clock.give_to(&mut command))];
    let its_time: Timestamp = fast[0].wait_for("INFO").split(' ').next().unwrap().parse().unwrap();
    assert!(its_time > Timestamp::now() + secs(60), "the clock is faked");
    eventually(|| {
        let runs = printed(&fast, "start each_second");
        assert!(runs.iter().all(|(slot, _)| *slot <= Timestamp::now().as_millisecond()));
        runs.len() >= 6
    });
    assert_eq!(fast[0].lines_with("start long").len(), 0);
    assert!(
        history(&database.observer(), "each_second").iter().all(|run| run.finished_at <= Timestamp::now())
    );
}

fn a_node_gets_over_connections_that_go_silent(database: &Database) {
    let (url, faults) = proxy::in_front_of(&database.url);
    let node = database.node(&["increment"]).store(url).lease(secs(1)).start().unwrap();
    node.add(Job::from_handler("job", Trigger::fixed_delay(millis(50)), "increment")).wait().unwrap();
    let operator = database.observer();
    for _ in 0..3 {
        faults.era.fetch_add(1, SeqCst);
        let before = status(&operator, "job").runs;
        eventually(|| status(&operator, "job").runs > before + 5);
    }
    eventually(|| node.pause("job").wait().is_ok() && node.job("job").wait().is_ok());
    node.shutdown().wait().unwrap();
}

fn a_write_works_after_a_long_stream_of_reads(database: &Database) {
    let node = database.node(&["increment"]).lease(secs(3)).start().unwrap();
    let began = std::time::Instant::now();
    while began.elapsed() < secs(3) {
        node.nodes().wait().unwrap();
        std::thread::sleep(millis(5));
    }
    node.pause("increment").wait().unwrap();
    node.shutdown().wait().unwrap();
}

#[test]
fn stored_jobs_start_afresh_when_the_databases_clock_is_set_back() {
    // SQLite's clock is the process's.
    let database = Database::new(scheduled_runtime::Backend::Sqlite);
    let clock = process::FakeClock::new();
    let node = [Process::start(clock.give_to(&mut node_command(&database.url, &["tick", "each_second"])))];
    node[0].wait_for("end each_second");
    clock.set(-7200);
    let an_hour_ago = (Timestamp::now() - secs(3600)).as_millisecond();
    for job in ["start tick", "start each_second"] {
        eventually(|| printed(&node, job).iter().filter(|(slot, _)| *slot < an_hour_ago).count() >= 3);
    }
}
