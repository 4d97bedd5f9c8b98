//! Each example does what its header says.

use rustix::process::Signal;

use crate::support::{process::*, *};

/// The lines up to the end of the first slow run, without their times.
fn first_slow_run(name: &str) -> Vec<String> {
    let process = Process::start(&mut example(name));
    process.wait_for("slow ends");
    let lines = process
        .lines_with("Z [")
        .into_iter()
        .skip_while(|line| !line.contains("slow starts"))
        .take_while(|line| !line.contains("slow ends"));
    lines.map(|line| line.split_once(' ').unwrap().1.to_owned()).collect()
}

fn count(lines: &[String], text: &str) -> usize {
    lines.iter().filter(|line| line.contains(text)).count()
}

#[test]
fn quickstart() {
    let mut process = Process::start(&mut example("quickstart"));
    process.wait_for("cron: the slot");
    process.wait_for_lines("fixed delay:", 2);
    process.signal(Signal::INT);
    assert_eq!(process.exit_code(), Some(0));
}

#[test]
fn single_thread() {
    assert_eq!(first_slow_run("single_thread"), ["[scheduling-1] slow starts"]);
}

#[test]
fn thread_pool() {
    let lines = first_slow_run("thread_pool");
    assert!(count(&lines, "quick runs") >= 2 && count(&lines, "slow starts") == 1, "{lines:?}");
    assert_eq!(count(&lines, "[scheduling-"), lines.len());
}

#[test]
fn async_overlap() {
    assert_has(
        &first_slow_run("async_overlap").join("\n"),
        &["[task-1] slow starts", "[task-2] slow starts", "[scheduling-1] quick runs"],
    );
}

#[test]
fn config_file() {
    let mut process = Process::start(&mut example("config_file"));
    process.wait_for_lines("report, on reports-", 2);
    process.terminate();
    assert_eq!(process.lines_with("clean up"), [""; 0]);
}

#[test]
fn explain() {
    let output = output_of(example("explain").args(["0 15 10 ? * 6L", "Asia/Seoul", "quartz"]), 0);
    assert_has(&output, &["at 10:15 on the last Friday of the month"]);
    assert_eq!(output.matches("10:15:00 KST").count(), 5);
    assert_has(&output_of(example("explain").arg("0 15 10 ? * 6L"), 1), &["write `SATL` or `FRIL`"]);
}

#[test]
fn reservations() {
    let output = output_of(&mut example("reservations"), 0);
    let reminded: Vec<_> = output.lines().filter(|line| line.starts_with("remind/")).collect();
    assert_eq!(reminded, ["remind/2: your table is ready, Min-jun", "remind/1: your table is ready, Ada"]);
}

#[test]
fn countdown() {
    assert_has(
        &output_of(&mut example("countdown"), 0),
        &["4 to go, fuel 20", "0 to go, fuel 100", "lift-off"],
    );
}

#[test]
fn retries() {
    let parts = [
        "attempt 1: timed out",
        "attempt 2: failed: the bank did not answer: connection refused",
        "attempt 3: succeeded",
    ];
    assert_has(&output_of(&mut example("retries"), 0), &parts);
}

#[test]
fn with_axum() {
    let mut process = Process::start(example("with_axum").env("LISTEN", "127.0.0.1:0"));
    let url = process.wait_for("listening on").replace("listening on ", "");
    process.wait_for("version 1");
    eventually(|| ureq::post(format!("{url}/refresh")).send_empty().is_ok());
    process.wait_for("version 2");
    assert_eq!(ureq::get(format!("{url}/version")).call().unwrap().body_mut().read_to_string().unwrap(), "2");
    process.terminate();
}

#[test]
fn testing() {
    assert_has(
        &output_of(&mut example("testing"), 0),
        &["2027-03-13 02:30 EST\n2027-03-14 03:00 EDT\n2027-03-15 02:30 EDT"],
    );
}

#[cfg(feature = "sqlite")]
#[test]
fn persistent() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = Process::start(example("persistent").current_dir(&folder));
    first.wait_for("run 2");
    first.terminate();
    let runs = first.lines_with("run ").into_iter().filter(|line| line.starts_with("run ")).count();
    let second = Process::start(example("persistent").current_dir(&folder));
    second.wait_for(&format!("run {}", runs + 1));
    assert!(!second.lines_with("").contains(&"run 1".to_owned()));
}

#[cfg(feature = "sqlite")]
#[test]
fn cluster() {
    let folder = tempfile::tempdir().unwrap();
    let nodes = [(); 2].map(|()| Process::start(example("cluster").current_dir(&folder)));
    let slots = || {
        nodes
            .iter()
            .flat_map(|node| node.lines_with("settling"))
            .map(|line| line[..29].to_owned())
            .collect::<Vec<_>>()
    };
    eventually(|| slots().len() >= 3);
    nodes.iter().for_each(|node| drop(node.wait_for("its own cache")));
    let slots = slots();
    assert_eq!(slots.iter().collect::<std::collections::HashSet<_>>().len(), slots.len());
}

#[cfg(feature = "sqlite")]
#[test]
fn schema() {
    assert_has(&output_of(example("schema").arg("mysql"), 0), &["scheduled_jobs", "VARBINARY"]);
}

#[cfg(feature = "batch")]
#[test]
fn batch_tasklets() {
    let output = output_of(&mut example("batch_tasklets"), 0);
    for word in ["hello", "goodbye"] {
        let greetings = output.matches(&format!("{word}, for the slot")).count();
        assert!(
            greetings >= 2 && greetings == output.matches(&format!(": {word} completed")).count(),
            "{output}"
        );
    }
}
