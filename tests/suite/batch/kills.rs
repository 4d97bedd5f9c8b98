//! The import example and an export, killed until they complete.

use std::{fmt::Write, path::Path, process::Command};

use super::*;
use crate::support::{database::Database, process::*, *};

on_each_database!(
    an_import_and_an_export_killed_at_random_points_lose_and_repeat_nothing,
    a_kill_in_the_third_chunk_resumes_at_the_third_chunk
);

/// The file to import, and what an export of it as CSV and as JSON Lines must be.
pub fn customers(rows: i64) -> [String; 3] {
    let mut files =
        ["id,name,email,balance\n".to_owned(), "id,name,email,balance_cents\n".to_owned(), String::new()];
    for id in 1..=rows {
        let (name, cents) = (format!("Kim, 민준\n{id}"), id * 7919 % 100_000);
        writeln!(files[0], "{id},\"{name}\",c{id}@example.com,-{}.{:02}", cents / 100, cents % 100).unwrap();
        writeln!(files[1], "{id},\"{name}\",c{id}@example.com,{}", -cents).unwrap();
        writeln!(
            files[2],
            r#"{{"id":{id},"name":{name:?},"email":"c{id}@example.com","balance_cents":{}}}"#,
            -cents
        )
        .unwrap();
    }
    files
}

pub fn import(database: &Database, file: &Path) -> Command {
    let mut command = example("batch_import");
    command.arg(file).arg(&database.url).env("SCHEDULED_LEASE", "1s");
    command
}

/// Each process lives until it has a new execution and then a little longer, by a seeded draw.
fn kill_until_complete(command: &mut Command, batch: &Batch) -> usize {
    let (mut draw, newest) = (12_345u64, || {
        batch.executions(None, None, 1).wait().unwrap().first().map_or(0, |execution| execution.id)
    });
    for kills in 0.. {
        let before = newest();
        let mut process = Process::start(command);
        eventually(|| newest() > before || process.has_ended());
        draw = draw.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        std::thread::sleep(millis((draw >> 33) % (60 + 60 * kills as u64)));
        if process.has_ended() {
            assert_eq!(process.exit_code(), Some(0));
            return kills;
        }
    }
    unreachable!()
}

fn an_import_and_an_export_killed_at_random_points_lose_and_repeat_nothing(database: &Database) {
    let [input, csv, json] = customers(30_000);
    let path = |name| database.folder.path().join(name);
    std::fs::write(path("in.csv"), input).unwrap();
    let observer = database.observer().batch();
    assert!(kill_until_complete(&mut import(database, &path("in.csv")), &observer) > 1);
    assert_eq!(counts(&latest(&observer).steps[1]), [30_000, 0, 30_000, 0]);
    for (name, expected) in [("out.csv", csv), ("out.jsonl", json)] {
        let mut export = example("test_export");
        assert!(
            kill_until_complete(
                export.arg(path(name)).env("SCHEDULED_STORE", &database.url).env("SCHEDULED_LEASE", "1s"),
                &observer
            ) > 1
        );
        assert!(std::fs::read_to_string(path(name)).unwrap() == expected, "{name} differs");
    }
    assert_has(&output_of(&mut import(database, &path("in.csv")), 0), &["already complete"]);
}

fn a_kill_in_the_third_chunk_resumes_at_the_third_chunk(database: &Database) {
    database.execute("CREATE TABLE numbers (id BIGINT)");
    let mut command = example("test_third_chunk");
    command.current_dir(&database.folder).env("SCHEDULED_STORE", &database.url).env("SCHEDULED_LEASE", "1s");
    Process::start(&mut command).wait_for("wrote 21 to 30");
    assert_eq!(database.number("SELECT COUNT(*) FROM numbers"), 20);
    assert_eq!(output_of(&mut command, 0), "wrote 21 to 30\nwrote 31 to 35");
    assert_eq!(
        [
            database.number("SELECT COUNT(*) FROM numbers"),
            database.number("SELECT COUNT(DISTINCT id) FROM numbers")
        ],
        [35, 35]
    );
}

#[test]
fn the_import_example_reads_amounts_exactly_and_goes_on_after_a_correction() {
    let database = Database::new(scheduled_runtime::Backend::Sqlite);
    let file = database.folder.path().join("in.csv");
    let amounts = [
        ("12.5", 1250),
        ("-0,07", -7),
        ("1,234.50", 123_450),
        ("1.234,50", 123_450),
        ("+3", 300),
        (".29", 29),
        ("1 234", 123_400),
    ];
    let write = |last: &str| {
        let rows = amounts.iter().map(|(text, _)| *text).chain(["0"; 1000]).chain([last]);
        let rows: String = rows.enumerate().map(|(id, amount)| format!("{id};n;e;{amount}\n")).collect();
        std::fs::write(&file, format!("ID;Name;E-Mail;Balance\n{rows}")).unwrap();
    };
    for bad in ["1,234", "12.345", "1.2.3", "", "1e3", "99999999999999999999"] {
        write(bad);
        assert_has(
            &output_of(import(&database, &file).arg("--corrected"), 1),
            &["line 1009", "not an amount"],
        );
    }
    write("1");
    assert_has(&output_of(&mut import(&database, &file), 1), &["has changed"]);
    assert_has(&output_of(import(&database, &file).arg("--corrected"), 0), &["imported 1008 rows"]);
    for (id, (text, cents)) in amounts.into_iter().enumerate() {
        assert_eq!(
            database.number(&format!("SELECT balance_cents FROM customers WHERE id = {id}")),
            cents,
            "{text}"
        );
    }
}
