//! Nodes as real processes, with real signals.

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::*;

on_each_database!(
    three_nodes_run_each_of_100_slots_once,
    a_long_run_is_renewed_and_taken_over_only_after_a_kill,
    a_run_that_may_not_recover_is_reported_and_not_repeated,
    a_shutdown_hands_an_unfinished_run_back,
    a_node_that_lost_its_lease_is_told_and_cannot_write,
    a_run_that_kills_three_processes_is_marked_failed,
);

fn three_nodes_run_each_of_100_slots_once(database: &Database) {
    let start = || {
        Process::start(
            node_command(&database.url, &["tick", "own"])
                .env("SCHEDULED_JOBS__TICK__TIMES", "100")
                .env("SCHEDULED_LEASE", "30s"),
        )
    };
    let mut nodes = [start(), start(), start()];
    eventually(|| printed(&nodes, "end tick").len() >= 100);
    nodes.iter().for_each(|node| drop(node.wait_for("start own")));
    nodes.iter_mut().for_each(Process::terminate);
    let runs = printed(&nodes, "start tick");
    assert_eq!(runs, (0..100).map(|index| (runs[0].0 + 100 * index, 1)).collect::<Vec<_>>());
    let recorded = history(&database.observer(), "tick");
    assert_eq!(outcomes(&recorded), [(1, "succeeded"); 100]);
}

fn a_long_run_is_renewed_and_taken_over_only_after_a_kill(database: &Database) {
    let owner = node(database, &["long"]);
    owner.wait_for("start long");
    let other = node(database, &["long"]);
    std::thread::sleep(secs(10));
    assert_eq!((other.lines_with("start long").len(), owner.lines_with("told").len()), (0, 0));
    drop(owner);
    assert!(other.wait_for("start long").ends_with(" 2"));
    let runs = wait_for_runs(&database.observer(), "long", 2);
    assert_eq!(outcomes(&runs), [(1, "interrupted"), (2, "succeeded")]);
    assert_eq!(runs[0].scheduled_at, runs[1].scheduled_at);
    assert_has(&other.wait_for("WARN"), &["stopped renewing its lease", "it will run again"]);
}

fn a_run_that_may_not_recover_is_reported_and_not_repeated(database: &Database) {
    let start = || {
        Process::start(node_command(&database.url, &["long"]).env("SCHEDULED_JOBS__LONG__RECOVER", "false"))
    };
    start().wait_for("start long");
    let mut next = start();
    assert_has(&next.wait_for("ERROR"), &["`long`", "interrupted"]);
    next.terminate();
    let job = status(&database.observer(), "long");
    assert_eq!((job.runs, job.running, job.retry_at, next.lines_with("start long").len()), (1, 0, None, 0));
}

fn a_shutdown_hands_an_unfinished_run_back(database: &Database) {
    for (variable, value) in [("UNUSED", ""), ("SUCCEED", "1"), ("DEAF", "1")] {
        let mut command = node_command(&database.url, &["long"]);
        command.env("SCHEDULED_LEASE", "1h").env("SCHEDULED_SHUTDOWN_TIMEOUT", "500ms").env(variable, value);
        let mut first = Process::start(&mut command);
        first.wait_for("start long");
        first.terminate();
        let mut second = Process::start(&mut command);
        assert!(second.wait_for("start long").ends_with(" 2"));
        second.terminate();
        assert_eq!(outcomes(&history(&database.observer(), "long")), [(1, "interrupted"), (2, "succeeded")]);
        database.execute("DELETE FROM scheduled_jobs; DELETE FROM scheduled_runs");
    }
}

fn a_node_that_lost_its_lease_is_told_and_cannot_write(database: &Database) {
    let owner = Process::start(node_command(&database.url, &["long"]).env("SUCCEED", "1"));
    owner.wait_for("start long");
    let (other, observer) = (node(database, &["long"]), database.observer());
    other.wait_for("job `long`");
    // On SQLite a process frozen while it has the write lock stops all others, so try again if that was hit.
    while other.lines_with("start long").is_empty() {
        owner.signal(Signal::CONT);
        std::thread::sleep(millis(47));
        owner.signal(Signal::STOP);
        std::thread::sleep(secs(5));
    }
    wait_for_runs(&observer, "long", 2);
    owner.signal(Signal::CONT);
    owner.wait_for("told long");
    owner.wait_for("lost the lease");
    assert_eq!(outcomes(&history(&observer, "long")), [(1, "interrupted"), (2, "succeeded")]);
    assert_eq!(status(&observer, "long").data, Some(json!(2)));
}

fn a_run_that_kills_three_processes_is_marked_failed(database: &Database) {
    for attempt in 1..=3 {
        let mut doomed = node(database, &["deadly"]);
        assert_eq!(doomed.exit_code(), Some(9));
        assert!(doomed.wait_for("start deadly").ends_with(&format!(" {attempt}")));
    }
    let mut survivor = node(database, &["deadly"]);
    assert_has(&survivor.wait_for("ERROR"), &["`deadly`", "died in each of 3 attempts"]);
    survivor.terminate();
    assert_eq!(
        outcomes(&history(&database.observer(), "deadly")),
        [(1, "interrupted"), (2, "interrupted"), (3, "failed")]
    );
}
