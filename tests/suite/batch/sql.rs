//! Steps on the store's database.

use std::sync::{Arc, Mutex};

use scheduled_runtime::{
    ErrorKind, Job, Trigger,
    batch::{Chunks, Repeat, SqlReader, SqlWriter, Status},
};
use serde::{Deserialize, Serialize};

use super::{flow::endless, *};
use crate::support::{database::Database, process::Process, *};

on_each_database!(
    an_item_that_the_writer_refuses_leaves_nothing_and_the_others_commit_once,
    each_call_of_a_tasklet_is_one_transaction,
    values_of_every_kind_go_in_and_come_out,
    a_key_that_would_lose_rows_is_refused,
    another_node_is_refused_and_can_stop_the_execution,
    an_execution_that_was_taken_over_cannot_commit,
    what_a_chunk_step_writes_as_it_begins_is_written_once,
    a_value_of_the_wrong_type_may_be_skipped,
    an_instance_that_is_half_done_is_never_forgotten,
);

fn an_item_that_the_writer_refuses_leaves_nothing_and_the_others_commit_once(database: &Database) {
    database.execute("CREATE TABLE audit (id BIGINT); CREATE TABLE target (id BIGINT PRIMARY KEY); INSERT INTO target VALUES (1), (13)");
    let job = BatchJob::new("job").chunks("copy", |step| {
        let table = step.parameter("table")?.to_owned();
        let write = move |ids: &[i64], step: &mut Step| {
            for id in ids {
                step.execute("INSERT INTO audit VALUES (?)", &[(*id).into()])?;
                step.execute(&format!("INSERT INTO {table} VALUES (?)"), &[(*id).into()])?;
            }
            Ok(())
        };
        Ok(Chunks::read(count_to(25)).write_with(write).size(10).skip_limit(100))
    });
    let batch = open_on(database.node(&[]), job);
    let launch = |table| batch.launch("job", Parameters::new().with_extra("table", table)).wait();
    assert_has(&launch("missing").unwrap_err().to_string(), &["writing item 1 to item 10", "missing"]);
    let execution = launch("target").unwrap();
    assert_eq!(counts(&execution.steps[0]), [25, 0, 23, 2]);
    assert_eq!(
        [database.number("SELECT COUNT(*) FROM target"), database.number("SELECT COUNT(*) FROM audit")],
        [25, 23]
    );
    assert_eq!(database.number("SELECT COUNT(DISTINCT id) FROM audit WHERE id NOT IN (1, 13)"), 23);
    assert_eq!(
        batch
            .skipped_items(execution.id, 0, 9)
            .wait()
            .unwrap()
            .iter()
            .map(|item| &item.place)
            .collect::<Vec<_>>(),
        ["item 1", "item 13"]
    );
}

fn each_call_of_a_tasklet_is_one_transaction(database: &Database) {
    database.execute("CREATE TABLE calls (id BIGINT)");
    let job = BatchJob::new("job").tasklet("insert", |step| {
        step.execute("INSERT INTO calls VALUES (?)", &[None::<i64>.into()])?;
        if step.query("SELECT COUNT(*) FROM calls", &[])?[0].value(0)? == 3.into() {
            Err("third".into())
        } else {
            Ok(Repeat::Continue)
        }
    });
    launch(&open_on(database.node(&[]), job)).unwrap_err();
    assert_eq!(database.number("SELECT COUNT(*) FROM calls"), 2);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Colour {
    Red,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Wide {
    id: i32,
    order: Option<String>,
    flag: bool,
    ratio: f64,
    colour: Colour,
}

fn values_of_every_kind_go_in_and_come_out(database: &Database) {
    let quote = if database.backend == scheduled_runtime::Backend::MySql { '`' } else { '"' };
    database.execute(&format!(
        "CREATE TABLE wide (id INTEGER PRIMARY KEY, {quote}order{quote} TEXT, flag BOOLEAN, ratio DOUBLE PRECISION, colour VARCHAR(9), unused DATE DEFAULT '2027-01-01')"
    ));
    let texts = [None, Some(""), Some("\\N"), Some("a\tb\r\n\\."), Some("'); DROP TABLE wide; -- ? 🎉")];
    let make = move |id: i64| Wide {
        id: id as i32,
        order: texts[id as usize % 5].map(Into::into),
        flag: id % 2 == 0,
        ratio: id as f64 / 7.0,
        colour: Colour::Red,
    };
    let read = Arc::new(Mutex::new(Vec::new()));
    let sink = read.clone();
    let job = BatchJob::new("job")
        .chunks("in", move |_| {
            Ok(Chunks::read(count_to(4500))
                .process(move |id| Ok(Some(make(id))))
                .write(SqlWriter::new("wide"))
                .size(777))
        })
        .chunks("out", move |_| {
            let sink = sink.clone();
            Ok(Chunks::read(SqlReader::<Wide>::new("SELECT * FROM wide WHERE id > ? -- why?", "id").bind(3))
                .write_with(move |items, _| {
                    sink.lock().unwrap().extend_from_slice(items);
                    Ok(())
                }))
        });
    launch(&open_on(database.node(&[]), job)).unwrap();
    assert!(*read.lock().unwrap() == (4..=4500).map(make).collect::<Vec<_>>());
}

fn a_key_that_would_lose_rows_is_refused(database: &Database) {
    #[derive(Clone, Deserialize)]
    struct Nothing {}
    database
        .execute("CREATE TABLE pairs (twice BIGINT, gap BIGINT); INSERT INTO pairs VALUES (1, 1), (1, NULL)");
    let job = BatchJob::new("job").chunks("read", |step| {
        Ok(Chunks::read(SqlReader::<Nothing>::new("SELECT * FROM pairs", step.parameter("key")?))
            .write_with(|_, _| Ok(()))
            .skip_limit(9))
    });
    let batch = open_on(database.node(&[]), job);
    for (key, words) in [("twice", "the value 1 twice"), ("gap", "is null"), ("typo", "typo")] {
        assert_has(
            &batch.launch("job", Parameters::new().with("key", key)).wait().unwrap_err().to_string(),
            &[words],
        );
    }
}

fn another_node_is_refused_and_can_stop_the_execution(database: &Database) {
    let [owner, other] = [(); 2].map(|()| open_on(database.node(&[]), endless()));
    let id = owner.start("job", Parameters::new()).wait().unwrap().id;
    assert_eq!(launch(&other).unwrap_err().kind(), ErrorKind::AlreadyRunning);
    other.stop(id).wait().unwrap();
    eventually(|| latest(&other).status == Status::Stopped);
    assert_eq!(launch(&other).unwrap().number, 2);
}

fn an_execution_that_was_taken_over_cannot_commit(database: &Database) {
    database.execute("CREATE TABLE writes (id BIGINT)");
    let gate = Arc::new(std::sync::Barrier::new(2));
    let node = || {
        let gate = gate.clone();
        let job = BatchJob::new("job").tasklet("write", move |step| {
            let number = step.execution().number;
            if number == 1 {
                gate.wait();
                gate.wait();
            }
            Ok(step.execute("INSERT INTO writes VALUES (?)", &[number.into()]).map(|_| Repeat::Finished)?)
        });
        open_on(database.node(&[]), job)
    };
    let (owner, other) = (node(), node());
    let frozen = owner.launch("job", Parameters::new());
    gate.wait();
    eventually(|| {
        database.execute("UPDATE scheduled_batch_executions SET lease_until = 0");
        launch(&other).is_ok()
    });
    gate.wait();
    assert_has(&frozen.wait().unwrap_err().to_string(), &["taken the instance over"]);
    assert_eq!(
        [database.number("SELECT COUNT(*) FROM writes"), database.number("SELECT MIN(id) FROM writes")],
        [1, 2]
    );
    assert_eq!(other.execution(1).wait().unwrap().unwrap().status, Status::Interrupted);
}

#[test]
fn a_long_step_on_sqlite_neither_starves_other_jobs_nor_costs_a_lease() {
    let database = Database::new(scheduled_runtime::Backend::Sqlite);
    database.execute("CREATE TABLE numbers (id BIGINT)");
    let job = BatchJob::new("job")
        .tasklet("hold the lock for three leases", |step| {
            step.execute("INSERT INTO numbers VALUES (0)", &[])?;
            std::thread::sleep(secs(6));
            Ok(Repeat::Finished)
        })
        .chunks("come straight back for it", |_| {
            Ok(Chunks::read(count_to(i64::MAX)).write_with(|ids, step| {
                step.execute("INSERT INTO numbers VALUES (?)", &[ids[0].into()])?;
                std::thread::sleep(millis(20));
                Ok(())
            }))
        });
    let start = |jobs: &[&str]| Process::start(&mut crate::store::node_command(&database.url, jobs));
    let owner = start(&["long"]);
    owner.wait_for("start long");
    let other = start(&["long", "tick"]);
    other.wait_for("end tick");
    let here = database.node(&["increment"]).lease(secs(2)).batch_job(job).start().unwrap();
    here.add(Job::from_handler("here", Trigger::fixed_delay(millis(10)), "increment")).wait().unwrap();
    let reply = here.batch().launch("job", Parameters::new());
    eventually(|| {
        here.batch().execution(1).wait().unwrap().is_some_and(|execution| execution.steps.len() == 2)
    });

    let runs = |id| here.job(id).wait().unwrap().unwrap().runs;
    let before = (runs("here"), runs("tick"));
    eventually(|| runs("here") > before.0 + 20 && runs("tick") > before.1 + 20);
    assert_eq!(
        (runs("long"), other.lines_with("start long").len(), owner.lines_with("told").len()),
        (0, 0, 0)
    );
    here.shutdown().wait().unwrap();
    assert_eq!(reply.wait().unwrap_err().kind(), ErrorKind::BatchStopped);
}

#[test]
fn a_step_that_keeps_sqlites_lock_does_not_keep_a_shutdown_waiting() {
    let database = Database::new(scheduled_runtime::Backend::Sqlite);
    let gate = Arc::new(std::sync::Barrier::new(2));
    let in_step = gate.clone();
    let job = BatchJob::new("job").tasklet("hold the lock", move |step| {
        step.execute("CREATE TABLE held (id BIGINT)", &[])?;
        in_step.wait();
        in_step.wait();
        Ok(Repeat::Finished)
    });
    let scheduler =
        database.node(&["increment"]).shutdown_timeout(millis(100)).batch_job(job).start().unwrap();
    let reply = scheduler.batch().launch("job", Parameters::new());
    gate.wait();
    std::thread::sleep(secs(1));
    scheduler.shutdown().wait().unwrap();
    gate.wait();
    assert_eq!(reply.wait().unwrap().status, Status::Completed);
}

#[cfg(feature = "postgres")]
#[test]
fn a_key_that_ignores_letter_case_is_refused() {
    let database = Database::new(scheduled_runtime::Backend::Postgres);
    database.execute(
        "CREATE EXTENSION citext; CREATE TABLE people (name citext); INSERT INTO people VALUES ('a')",
    );
    let reader = || SqlReader::<serde_json::Value>::new("SELECT * FROM people", "name");
    let job =
        BatchJob::new("job").chunks("read", move |_| Ok(Chunks::read(reader()).write_with(|_, _| Ok(()))));
    assert_has(
        &launch(&open_on(database.node(&[]), job)).unwrap_err().to_string(),
        &["`citext`", "cast it to text"],
    );
}

fn what_a_chunk_step_writes_as_it_begins_is_written_once(database: &Database) {
    database.execute("CREATE TABLE target (id BIGINT); INSERT INTO target VALUES (99)");
    let job = BatchJob::new("job").chunks("copy", |step| {
        step.execute("DELETE FROM target", &[])?;
        step.query("INSERT INTO target VALUES (0)", &[])?;
        let added = step.execute("INSERT INTO target VALUES (0)", &[])?;
        step.set("added", &added)?;
        let fails_at = [1, 3, 0][step.execution().number as usize - 1];
        let write = move |ids: &[i64], step: &mut Step| {
            step.execute("INSERT INTO target VALUES (?)", &[ids[0].into()])?;
            if ids[0] == fails_at { Err("no".into()) } else { Ok(()) }
        };
        Ok(Chunks::read(count_to(4)).write_with(write).size(1))
    });
    let batch = open_on(database.node(&[]), job);
    assert_eq!([(); 3].map(|()| launch(&batch).is_ok()), [false, false, true]);
    assert_eq!(
        [database.number("SELECT COUNT(*) FROM target"), database.number("SELECT MAX(id) FROM target")],
        [6, 4]
    );
    assert_eq!(latest(&batch).context()["added"], 1);
}

fn a_value_of_the_wrong_type_may_be_skipped(database: &Database) {
    #[derive(Serialize)]
    struct Row {
        id: &'static str,
    }
    database.execute("CREATE TABLE target (id INTEGER PRIMARY KEY)");
    let job = BatchJob::new("job").chunks("copy", |_| {
        let rows = Chunks::read(count_to(4))
            .process(|number| Ok(Some(Row { id: ["1", "abc", "12x", "2"][number as usize - 1] })));
        Ok(rows.write(SqlWriter::new("target")).skip_limit(2))
    });
    assert_eq!(counts(&launch(&open_on(database.node(&[]), job)).unwrap().steps[0]), [4, 0, 2, 2]);
}

#[test]
fn a_step_that_ignores_the_loss_of_its_transaction_cannot_commit() {
    let database = Database::new(scheduled_runtime::Backend::Sqlite);
    database.execute("CREATE TABLE target (id BIGINT PRIMARY KEY ON CONFLICT ROLLBACK)");
    let job = BatchJob::new("job").tasklet("write", |step| {
        for id in [1, 1, 2] {
            drop(step.execute("INSERT INTO target VALUES (?)", &[id.into()]));
        }
        Ok(Repeat::Finished)
    });
    assert_has(
        &launch(&open_on(database.node(&[]), job)).unwrap_err().to_string(),
        &["rolled the whole transaction back"],
    );
    assert_eq!(database.number("SELECT COUNT(*) FROM target"), 0);
}

#[cfg(feature = "mysql")]
#[test]
fn on_mysql_what_follows_a_truncate_is_still_rolled_back() {
    let database = Database::new(scheduled_runtime::Backend::MySql);
    database.execute("CREATE TABLE target (id BIGINT)");
    let job = BatchJob::new("job").tasklet("write", |step| {
        step.execute("TRUNCATE target", &[])?;
        step.execute("INSERT INTO target VALUES (1)", &[])?;
        Err("afterwards".into())
    });
    assert_has(&launch(&open_on(database.node(&[]), job)).unwrap_err().to_string(), &["afterwards"]);
    assert_eq!(database.number("SELECT COUNT(*) FROM target"), 0);
}

fn an_instance_that_is_half_done_is_never_forgotten(database: &Database) {
    let job = BatchJob::new("job").tasklet("first", |_| Ok(Repeat::Finished)).tasklet("second", |step| {
        if step.execution().id == 1 { Err("no".into()) } else { Ok(Repeat::Finished) }
    });
    let batch = open_on(database.node(&[]).history_max_age(std::time::Duration::from_nanos(1)), job);
    let launch = |slot| {
        batch
            .launch("job", Parameters::new().with("slot", slot))
            .wait()
            .map(|execution| execution.number)
            .ok()
    };
    assert_eq!([1, 2, 3, 1, 4].map(launch), [None, Some(1), Some(1), Some(2), Some(1)]);
    assert_eq!(database.number("SELECT COUNT(*) FROM scheduled_batch_executions"), 1);
}

#[test]
fn a_restart_is_not_handed_an_id_that_will_be_rolled_back() {
    let database = Database::new(scheduled_runtime::Backend::Sqlite);
    database.execute("CREATE TABLE imports (id INTEGER PRIMARY KEY)");
    let job = BatchJob::new("job").chunks("copy", |step| {
        step.query("INSERT INTO imports DEFAULT VALUES returning id", &[])?;
        Ok(Chunks::read(count_to(1)).write_with(|_, _| Err("the first time".into())))
    });
    let batch = open_on(database.node(&[]), job);
    for words in ["the first time", "`step.set`"] {
        assert_has(&launch(&batch).unwrap_err().to_string(), &[words]);
    }
}
