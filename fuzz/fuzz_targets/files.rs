//! Any bytes, as CSV and as JSON Lines, are refused or read.
#![no_main]

use scheduled_runtime::{
    Scheduler,
    batch::{BatchJob, Chunks, CsvReader, JsonLinesReader, Next, Parameters},
};

#[derive(Clone, serde::Deserialize)]
#[allow(dead_code)]
struct Row {
    id: i64,
    name: Option<String>,
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let job = BatchJob::new("job")
        .chunks("csv", |step| {
            Ok(Chunks::read(CsvReader::<Row>::new(step.parameter("file")?))
                .write_with(|_, _| Ok(()))
                .size(3)
                .skip_limit(99))
        })
        .on_failure(Next::step("json"))
        .chunks("json", |step| {
            Ok(Chunks::read(JsonLinesReader::<Row>::new(step.parameter("file")?))
                .write_with(|_, _| Ok(()))
                .skip_limit(99))
        });
    let simulation = Scheduler::builder().batch_job(job).simulate(Default::default()).unwrap();
    // The fuzzer's panic hook ends the process before a step could catch the panic.
    drop(
        simulation
            .scheduler()
            .batch()
            .launch("job", Parameters::new().with("file", file.path().display()))
            .wait(),
    );
});
