use serde::Serialize;

use super::{Step, StepResult, Writer, row::Rows};

/// Inserts structs into a table of the store's database, a field to each column of its name. The
/// rows commit with the checkpoint, so each is written exactly once.
///
/// For an upsert or any other statement, use [`write_with`](crate::batch::Chunks::write_with) and
/// [`Step::execute`].
pub struct SqlWriter {
    table: String,
    rows: Rows,
}

impl SqlWriter {
    /// `table` may have a schema before it. It and the columns are quoted, so letter case counts on PostgreSQL.
    pub fn new(table: impl Into<String>) -> Self {
        Self { table: table.into(), rows: Rows::default() }
    }
}

impl<T: Serialize> Writer<T> for SqlWriter {
    fn write(&mut self, items: &[T], step: &mut Step) -> StepResult {
        self.rows.fill(items)?;
        let Rows { columns, values } = &self.rows;
        Ok(step.session.transaction()?.run(async |link| link.load(&self.table, columns, values).await)?)
    }
}
