//! CSV and JSON Lines, as people save them.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use proptest::{prelude::*, test_runner::RngSeed};
use scheduled_runtime::batch::{Chunks, CsvReader, CsvWriter, JsonLinesReader, JsonLinesWriter};
use serde::{Deserialize, Serialize};

use super::*;
use crate::support::*;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Person {
    id: i64,
    full_name: String,
    score: Option<f64>,
}

fn person(id: i64, full_name: &str, score: Option<f64>) -> Person {
    Person { id, full_name: full_name.to_owned(), score }
}

/// Reads with a restart after every item, which tries each checkpoint too.
fn read_with<R: Reader<Item = Person>>(
    bytes: impl AsRef<[u8]>,
    reader: fn(&Path) -> R,
) -> Result<Vec<Person>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let people = Arc::new(Mutex::new(Vec::new()));
    let read = people.clone();
    let batch = open(BatchJob::new("job").chunks("read", move |_| {
        let (read, mut has_written) = (read.clone(), false);
        let write = move |items: &[Person], _: &mut Step| {
            if std::mem::replace(&mut has_written, true) {
                return Err("restart".into());
            }
            read.lock().unwrap().extend_from_slice(items);
            Ok(())
        };
        Ok(Chunks::read(reader(file.path())).write_with(write).size(1))
    }));
    loop {
        match launch(&batch).map_err(|error| error.to_string()) {
            Err(error) if error.ends_with("restart") => {}
            result => return result.map(|_| people.lock().unwrap().clone()),
        }
    }
}

fn read_csv(bytes: impl AsRef<[u8]>) -> Result<Vec<Person>, String> {
    read_with(bytes, |path| CsvReader::new(path))
}

#[test]
fn csv_as_people_save_it_gives_the_same_rows() {
    let clean = "id,full_name,score\n1,Zoë,1.5\n2,\" Kim, \"\"J\"\"; \",\n3,민준,-2\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 14] = [
        clean.into(),
        format!("\u{feff}{clean}").into(),
        utf16,
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.trim_end().into(),
        "id;full_name;score\n1;Zoë;1.5\n2;\" Kim, \"\"J\"\"; \";\n3;민준;-2\n".into(),
        "sep=\t\nid\tfull_name\tscore\n1\tZoë\t1.5\n2\t\" Kim, \"\"J\"\"; \"\t\n3\t민준\t-2\n".into(),
        clean.replace("id,full_name,score", " ID , Full Name,\"Score \"").into(),
        format!("\n\n{}  \n,,\n\n", clean.replace("\n2", "\n\n,,\r\n2")).into(),
        format!("People, \"as of; March,,\nScore,2027\n\n{clean}").into(),
        clean.replace('\n', ",,\n").into(),
        "note,score,id,full_name\n\"two\nlines\",1.5,1,Zoë\n,,2,\" Kim, \"\"J\"\"; \"\n,-2,3,민준\n".into(),
        "id, full_name, score\n 1, Zoë , 1.5\n2, \" Kim, \"\"J\"\"; \", \n3, 민준, -2 \n".into(),
    ];
    let expected =
        vec![person(1, "Zoë", Some(1.5)), person(2, " Kim, \"J\"; ", None), person(3, "민준", Some(-2.0))];
    for variant in variants {
        assert_eq!(read_csv(&variant), Ok(expected.clone()), "{:?}", String::from_utf8_lossy(&variant));
    }
    assert_eq!(read_csv("id,full_name\n"), Ok(vec![]));
    assert_eq!(read_csv("id, \"a, b\", full_name, c\n1, x, \"Ada\"  , y"), Ok(vec![person(1, "Ada", None)]));
    assert_eq!(
        read_with(b"id,full_name\n1,Zo\xeb\n2,b\n", |path| CsvReader::new(path).encoding("windows-1252"))
            .unwrap()[0]
            .full_name,
        "Zoë"
    );
}

#[test]
fn a_csv_that_cannot_be_read_names_the_line_and_the_cause() {
    let huge = format!("id,full_name\n1,a\n2,\"{}\"\n", "x".repeat(16 << 20));
    for (bytes, parts) in [
        (
            &b"Title\r\n\r\nid,full_name\r\n1,\"a\r\nb\"\r\n\r\nx,c\r\n"[..],
            &["line 7", "column `id` has `x`"][..],
        ),
        (b"id,full_name,score\n1,a,12,50\n", &["line 2", "4 cells", "put quotes round"]),
        (b"id,full_name,score\n1,a,1\n2\n", &["line 3", "1 cells"]),
        (b"id,full_name\n1,a\n2,\"b\n3,c\n", &["line 3", "never closed"]),
        (b"id,full_name,x\n1,\"Big,a\n2,b,c\n3,\"Ann\",d\n", &["line 2", "does not end with one"]),
        (b"id,full_name\n1,\"Big\" Joe\n", &["line 2", "does not end with one"]),
        (b"id,full_name,note\n1,Smith, John,\n", &["line 2", "4 cells"]),
        (b"id,full_name,phone\n1,555\n", &["line 2", "2 cells"]),
        (b"id,full_name\n1,Zo\xeb\n", &["line 2", "not UTF-8"]),
        (b"id,surname\n1,a\n", &["no column `full_name`", "surname"]),
        (b"id,Full Name,full_name\n1,a,b\n", &["line 1", "two columns"]),
        (b"id,full_name,scroe\n1,a,2\n", &["line 1", "`scroe` looks like a misspelt `score`"]),
        (b"1,a\n2,b\n", &["is a header", "id,full_name,score"]),
        (b"\n", &["empty"]),
        (huge.as_bytes(), &["line 3", "16 MiB"]),
    ] {
        assert_has(&read_csv(bytes).unwrap_err(), parts);
    }
}

#[test]
fn json_lines_takes_blank_lines_and_any_line_end() {
    let read = |text: &str| read_with(text, |path| JsonLinesReader::new(path));
    let clean = "{\"id\":1,\"full_name\":\"a\"}\n{\"id\":2,\"full_name\":\"b\",\"score\":3}\n";
    for variant in [
        clean.to_owned(),
        format!("\u{feff}\n{}", clean.trim()),
        clean.replace('\n', "\r\n \r\n"),
        clean.replace('\n', "\r"),
    ] {
        assert_eq!(read(&variant), Ok(vec![person(1, "a", None), person(2, "b", Some(3.0))]));
    }
    assert_has(
        &read(&format!("{clean}\r\n{{\"id\":true}}")).unwrap_err(),
        &["line 4", "field `id`", "expected i64"],
    );
    assert_has(&read("[\n{}\n]").unwrap_err(), &["line 1", "one whole JSON value"]);
    assert_has(&read(&" ".repeat(17 << 20)).unwrap_err(), &["line 1", "16 MiB"]);
}

#[test]
fn a_restart_on_a_changed_file_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let path = file.to_path_buf();
    let batch = open(BatchJob::new("job").chunks("read", move |step| {
        let reader =
            CsvReader::<Person>::new(&path).allow_changes_after_checkpoint(step.parameter("allow")?.parse()?);
        Ok(Chunks::read(reader).write_with(|_, _| Ok(())).size(1))
    }));
    let launch = |text: &str, allow: bool| {
        std::fs::write(&file, text).unwrap();
        batch
            .launch("job", Parameters::new().with_extra("allow", allow))
            .wait()
            .map_err(|error| error.to_string())
    };
    assert_has(&launch("id,full_name\n1,a\nx,b\n", false).unwrap_err(), &["line 3"]);
    assert_has(
        &launch("id,full_name\n1,a\n2,b\n", false).unwrap_err(),
        &["has changed", "allow_changes_after_checkpoint"],
    );
    assert_has(&launch("id,full_name\n9,a\n2,b\n", true).unwrap_err(), &["has changed before line 3"]);
    assert_eq!(counts(&launch("id,full_name\n1,a\n2,b\n", true).unwrap().steps[0]), [2, 0, 2, 0]);
}

fn write_csv(people: Vec<Person>) -> String {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let path = file.to_path_buf();
    let job = BatchJob::new("job").chunks("write", move |_| {
        let people = people.clone();
        let chunks = Chunks::read(count_to(people.len() as i64))
            .process(move |number| Ok(Some(people[number as usize - 1].clone())));
        Ok(chunks.write(CsvWriter::new(&path)).size(2))
    });
    launch(&open(job)).unwrap();
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn text_never_becomes_a_formula_and_numbers_stay_numbers() {
    let names = ["=1+1", " +A1", "@SUM(A1)", "-2+3", "\tx", "a;=1", "-12.50", "-inf", "+8210", "a=b"];
    let expected = "id,full_name,score\n-1,\"'=1+1\",-0.5\n-1,\"' +A1\",-0.5\n-1,\"'@SUM(A1)\",-0.5\n-1,\"'-2+3\",-0.5\n-1,\"'\tx\",-0.5\n\
                    -1,\"a;=1\",-0.5\n-1,-12.50,-0.5\n-1,\"'-inf\",-0.5\n-1,+8210,-0.5\n-1,a=b,-0.5\n";
    assert_eq!(write_csv(names.map(|name| person(-1, name, Some(-0.5))).into()), expected);
}

#[test]
fn a_file_writer_goes_back_to_its_checkpoint_and_refuses_a_changed_file() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&file, "the last good export").unwrap();
    let path = file.to_path_buf();
    let batch = open(BatchJob::new("job").chunks("write", move |step| {
        let is_first = step.execution().number == 1;
        // JSON has no keys but text, so item 5 fails half way through being written.
        let item = move |number| match number {
            4 if is_first => Err(scheduled_runtime::batch::StepError::fatal("stop")),
            _ => Ok(Some((number, std::collections::BTreeMap::from_iter((number == 5).then_some(((), ())))))),
        };
        Ok(Chunks::read(count_to(6)).process(item).write(JsonLinesWriter::new(&path)).size(3).skip_limit(1))
    }));
    launch(&batch).unwrap_err();
    let partial = file.with_added_extension("partial");
    let committed = std::fs::read_to_string(&partial).unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "the last good export");
    std::fs::write(&partial, committed.replace('2', "7")).unwrap();
    assert_has(&launch(&batch).unwrap_err().to_string(), &["has changed"]);
    // As after a crash between the renaming and the last commit.
    std::fs::remove_file(&partial).unwrap();
    std::fs::write(&file, committed + "[4,{}]\n[5,").unwrap();
    launch(&batch).unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "[1,{}]\n[2,{}]\n[3,{}]\n[4,{}]\n[6,{}]\n");
    assert!(!partial.exists());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_as_csv_reads_back(rows in prop::collection::vec((any::<i64>(), " ?([a\"\u{feff}][a-c é,;|\"\r\n\t]{0,8})?", prop::option::of(-1e9..1e9)), 1..5)) {
        let people: Vec<_> = rows.iter().map(|(id, name, score)| person(*id, name, *score)).collect();
        prop_assert_eq!(read_csv(write_csv(people.clone())), Ok(people));
    }
}

#[test]
fn a_map_takes_the_first_row_with_two_names_for_its_header() {
    for (text, column, value) in
        [(",name,age\n0,Ada,36\n", "name", "Ada"), ("Prices\nprice;tax\n1,5;2,5\n", "tax", "2,5")]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let job = BatchJob::new("job").chunks("read", move |_| {
            let rows = Chunks::read(CsvReader::<std::collections::HashMap<String, String>>::new(file.path()));
            Ok(rows.process(move |row| Ok((row[column] == value).then_some(()))).write_with(|_, _| Ok(())))
        });
        assert_eq!(counts(&launch(&open(job)).unwrap().steps[0]), [1, 0, 1, 0]);
    }
}

#[test]
fn a_csv_writer_can_be_told_its_columns_and_to_change_no_text() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let path = file.to_path_buf();
    let batch = open(BatchJob::new("job").chunks("write", move |step| {
        let people = Chunks::read(count_to(step.parameter("count")?.parse()?))
            .process(|id| Ok(Some(person(id, "@ada", None))));
        Ok(people.write(CsvWriter::new(&path).columns(["id", "full_name", "score"]).verbatim()))
    }));
    for (count, text) in [(1, "id,full_name,score\n1,@ada,\n"), (0, "id,full_name,score\n")] {
        batch.launch("job", Parameters::new().with("count", count)).wait().unwrap();
        assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
    }
}

#[test]
fn flags_are_read_as_spreadsheets_write_them_and_a_bad_date_names_its_column() {
    #[derive(Clone, Deserialize)]
    struct Day {
        is_open: bool,
        is_paid: Option<bool>,
        date: scheduled_runtime::jiff::civil::Date,
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "is_open,is_paid,date\nTRUE,n,2027-01-01\n1,False,2027-01-01\nYes,0,2027/01/02\nmaybe,,2027-01-01\n",
    )
    .unwrap();
    let batch = open(BatchJob::new("job").chunks("read", move |_| {
        let days = Chunks::read(CsvReader::<Day>::new(file.path()));
        let wanted = |day: Day| {
            Ok(((day.is_open, day.is_paid, day.date.day()) == (true, Some(false), 1)).then_some(()))
        };
        Ok(days.process(wanted).write_with(|_, _| Ok(())).skip_limit(2))
    }));
    assert_eq!(counts(&launch(&batch).unwrap().steps[0]), [4, 0, 2, 2]);
    let skipped = batch.skipped_items(1, 0, 9).wait().unwrap();
    assert_has(&skipped[0].cause, &["column `date` has `2027/01/02`"]);
    assert_has(&skipped[1].cause, &["column `is_open` has `maybe`"]);
}

#[test]
fn bytes_that_are_not_in_the_named_encoding_are_refused() {
    let read = |bytes: &[u8]| read_with(bytes, |path| CsvReader::new(path).encoding("CP949"));
    assert_eq!(read(b"id,full_name\n1,\xb1\xe8\n"), Ok(vec![person(1, "김", None)]));
    assert_has(&read(b"id,full_name\n1,\xff\xff\n").unwrap_err(), &["not in the encoding that was named"]);
}

#[cfg(unix)]
#[test]
fn an_export_goes_through_a_link_whether_or_not_its_target_is_there() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("link");
    std::os::unix::fs::symlink("target", &link).unwrap();
    let job = BatchJob::new("job").chunks("write", move |step| {
        Ok(Chunks::read(count_to(step.execution().id)).write(JsonLinesWriter::new(&link)))
    });
    let batch = open(job.allow_start_if_complete());
    for text in ["1\n", "1\n2\n"] {
        launch(&batch).unwrap();
        assert_eq!(std::fs::read_to_string(folder.path().join("target")).unwrap(), text);
    }
}
