//! Database servers that fail, and clocks that are wrong.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use scheduled_runtime::{ErrorKind, Job, Trigger, jiff::Timestamp};

use super::*;
use crate::support::{process::output_of, *};

on_each_server!(
    a_wrong_url_or_password_is_a_clear_error_that_shows_no_password,
    through_an_outage_the_process_lives_and_a_living_owner_keeps_its_run,
    each_message_to_and_from_the_store_is_lost_once_in_turn,
    a_node_whose_clock_is_fast_runs_nothing_early_and_takes_no_living_lease,
);

fn a_wrong_url_or_password_is_a_clear_error_that_shows_no_password(database: &Database) {
    let with_password = |password| database.url.replace("only-for-tests", password);
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let scheme = database.url.split(':').next().unwrap();
    for (url, words) in [
        (with_password("hunter2"), "user, password and database"),
        (with_password("hunter2") + "?pasword=hunter2", "could not open the store"),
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
    let fast = [Process::start(process::with_fake_clock(&mut command).env("FAKETIME", "+120"))];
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
