//! Writes 35 rows in chunks of 10. Its first execution hangs in the third, after the inserts.

use scheduled_runtime::{
    Scheduler,
    batch::{BatchJob, Chunks, JsonLinesReader, Parameters},
};

fn main() -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::new_in(std::env::current_dir()?)?;
    std::fs::write(&file, (1..=35).map(|id| format!("{id}\n")).collect::<String>())?;
    let job = BatchJob::new("job").chunks("copy", move |_| {
        let chunks = Chunks::read(JsonLinesReader::<i64>::new(file.path())).write_with(|ids, step| {
            ids.iter().try_for_each(|id| {
                step.execute("INSERT INTO numbers VALUES (?)", &[(*id).into()]).map(drop)
            })?;
            println!("wrote {} to {}", ids[0], ids[ids.len() - 1]);
            while ids[0] == 21 && step.execution().number == 1 {
                std::thread::park();
            }
            Ok(())
        });
        Ok(chunks.size(10))
    });
    Scheduler::builder().batch_job(job).open_batch()?.launch("job", Parameters::new()).wait()?;
    Ok(())
}
