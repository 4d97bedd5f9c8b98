//! Migrations, and stores written by earlier formats.

use scheduled_runtime::{Backend, JobQuery, schema_sql};
use serde_json::json;

use super::*;
use crate::support::*;

on_each_database!(
    nodes_that_start_together_migrate_once,
    without_migrate_the_schema_is_only_checked,
    a_newer_format_is_refused_untouched,
    a_store_of_format_1_opens_whole,
    a_store_of_format_2_opens_whole,
);

fn nodes_that_start_together_migrate_once(database: &Database) {
    database
        .execute("CREATE TABLE _sqlx_migrations (version BIGINT); INSERT INTO _sqlx_migrations VALUES (77)");
    let mut nodes = [(); 5].map(|()| node(database, &["tick", "each_second"]));
    nodes.iter().for_each(|node| drop(node.wait_for("job `tick`")));
    nodes.iter_mut().for_each(Process::terminate);
    assert_eq!(database.number("SELECT COUNT(*) FROM scheduled_jobs"), 2);
    assert_eq!(database.number("SELECT MAX(version) FROM _sqlx_migrations"), 77);
}

fn without_migrate_the_schema_is_only_checked(database: &Database) {
    database.execute("CREATE TABLE theirs (id BIGINT)");
    let sql = schema_sql(database.backend, 0);
    for _ in 0..2 {
        assert_has(&database.node(&[]).migrate(false).start().unwrap_err().to_string(), &["format 0", &sql]);
    }
    database.execute(&sql);
    database.node(&["increment"]).migrate(false).start().unwrap().shutdown().wait().unwrap();
    assert_eq!(database.number("SELECT COUNT(*) FROM scheduled_jobs"), 1);
}

fn a_newer_format_is_refused_untouched(database: &Database) {
    database.execute(&(schema_sql(database.backend, 0) + "INSERT INTO scheduled_migrations VALUES (999)"));
    assert_has(&database.node(&["increment"]).start().unwrap_err().to_string(), &["format 999", "upgrade"]);
    assert_eq!(
        database
            .number("SELECT (SELECT COUNT(*) FROM scheduled_jobs) + (SELECT COUNT(*) FROM scheduled_nodes)"),
        0
    );
}

fn load_dump(database: &Database, format: u32) {
    let name = match database.backend {
        Backend::Sqlite => "sqlite",
        Backend::Postgres => "postgres",
        Backend::MySql => "mysql",
    };
    database.execute(
        &std::fs::read_to_string(format!("{}/tests/dumps/{format}-{name}.sql", env!("CARGO_MANIFEST_DIR")))
            .unwrap(),
    );
}

fn a_store_of_format_1_opens_whole(database: &Database) {
    load_dump(database, 1);
    check_jobs(database);
}

fn a_store_of_format_2_opens_whole(database: &Database) {
    load_dump(database, 2);
    check_jobs(database);
    #[cfg(feature = "batch")]
    {
        use scheduled_runtime::batch::{BatchJob, Chunks, CsvReader, CsvWriter, Parameters};
        let (input, output) = (database.folder.path().join("in.csv"), database.folder.path().join("out.csv"));
        std::fs::write(&input, "id\n1\nx\n3\n4\n5\n")
            .and_then(|()| std::fs::write(&output, "id\n1\nhalf a chunk"))
            .unwrap();
        let written = output.clone();
        let job = BatchJob::new("copy").chunks("rows", move |_| {
            Ok(Chunks::read(CsvReader::<std::collections::BTreeMap<String, i64>>::new(&input))
                .write(CsvWriter::new(&output)))
        });
        let batch = database.node(&[]).batch_job(job).open_batch().unwrap();
        let execution = batch.launch("copy", Parameters::new().with("day", "월요일")).wait().unwrap();
        assert_eq!(
            (execution.number, execution.steps[0].read, &execution.context()["note"]),
            (2, 5, &json!("kept"))
        );
        assert_eq!(batch.skipped_items(execution.id, 0, 9).wait().unwrap()[0].place, "line 3");
        assert_eq!(std::fs::read_to_string(written).unwrap(), "id\n1\n3\n4\n5\n");
    }
}

fn check_jobs(database: &Database) {
    let keeping_history = |jobs| database.node(jobs).history_max_age(secs(36_000 * 86_400)).start().unwrap();
    let observer = keeping_history(&[]);
    let jobs = observer.jobs(JobQuery::new()).wait().unwrap().jobs;
    let summary = |job: &JobStatus| {
        (job.id.clone(), job.schedule(), job.paused, job.remaining, job.running, job.data.clone())
    };
    let expected = [
        ("crashed", "once after 0s", false, Some(0), 1, Some(json!(41))),
        ("fail_first", "on demand", false, None, 0, None),
        ("increment", "on demand", false, None, 0, None),
        ("retrying", "once at 2026-03-01T00:00:00Z", true, Some(0), 0, None),
        (
            "예약/1",
            "at 09:00 on Monday (Asia/Seoul), 20 times, from 2100-01-01T00:00:00Z",
            false,
            Some(20),
            0,
            Some(json!({ "guest": "Zoë's" })),
        ),
    ];
    assert_eq!(
        jobs.iter().map(summary).collect::<Vec<_>>(),
        expected.map(|(id, words, a, b, c, d)| (id.to_owned(), words.to_owned(), a, b, c, d))
    );
    assert_eq!(jobs[4].next_at, Some(at("2100-01-04T00:00:00Z")));
    assert_eq!(history(&observer, "retrying")[0].outcome.to_string(), "failed: top: root");

    let worker = keeping_history(&["increment", "fail_first"]);
    worker.resume("retrying").wait().unwrap();
    assert_eq!(outcomes(&wait_for_runs(&worker, "retrying", 2)), [(1, "failed"), (2, "succeeded")]);
    assert_eq!(outcomes(&wait_for_runs(&worker, "crashed", 2)), [(1, "interrupted"), (2, "succeeded")]);
    worker.shutdown().wait().unwrap();
}
