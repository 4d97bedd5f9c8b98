//! Steps whose connection fails.

use std::sync::atomic::Ordering::SeqCst;

use scheduled_runtime::{
    Backend,
    batch::{Repeat, Status},
};

use super::*;
use crate::support::{database::Database, *};

on_each_server!(a_slow_statement_is_waited_for_and_a_silent_connection_is_not);

fn a_slow_statement_is_waited_for_and_a_silent_connection_is_not(database: &Database) {
    let (url, faults) = proxy::in_front_of(&database.url);
    let slow = if database.backend == Backend::Postgres { "SELECT pg_sleep(9)" } else { "SELECT SLEEP(9)" };
    let job = BatchJob::new("job")
        .tasklet("slow", move |step| Ok(step.execute(slow, &[]).map(|_| Repeat::Finished)?))
        .tasklet("silent", move |step| {
            step.execute("SELECT 1", &[])?;
            faults.era.fetch_add(1, SeqCst);
            Ok(step.execute("SELECT 2", &[]).map(|_| Repeat::Finished)?)
        });
    let batch = open_on(builder().store(url).lease(secs(2)), job);
    assert_has(&launch(&batch).unwrap_err().to_string(), &["step `silent` failed", "has gone silent"]);
    assert_eq!(latest(&batch).steps[0].status, Status::Completed);
}
