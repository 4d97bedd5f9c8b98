//! Many rows in few statements, and few distinct statements, since each is prepared and kept.

use super::{Backend, Link, SqlRow, SqlValue, marks};
use crate::Result;

/// SQLite allows 32,766 values in a statement and MySQL 65,535.
const MOST_VALUES: usize = 16_000;
/// Well under MySQL's packet limit, which by default is 16 MiB or more.
const MOST_BYTES: usize = 4 << 20;

impl Link {
    /// Inserts into one of our own tables. `values` holds the rows one after another.
    pub async fn insert(&mut self, table: &str, columns: &[&str], values: &[SqlValue]) -> Result<()> {
        let head = format!("INSERT INTO {table} ({})", columns.join(", "));
        #[cfg(feature = "postgres")]
        if self.backend() == Backend::Postgres && values.len() > columns.len() {
            return self
                .with_arrays(columns.len(), values, |arrays| format!("{head} SELECT * FROM {arrays}"))
                .await;
        }
        self.with_values(&head, columns.len(), values, "").await
    }

    /// Overwrites `columns` in rows that exist and are locked, found by the first column. `required`
    /// names the other columns that cannot be null.
    pub async fn update(
        &mut self,
        table: &str,
        columns: &[&str],
        required: &[&str],
        values: &[SqlValue],
    ) -> Result<()> {
        let (key, changed) = (columns[0], &columns[1..]);
        let set = |source: fn(&str) -> String| {
            changed
                .iter()
                .map(|column| format!("{column} = {}", source(column)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let tail = match self.backend() {
            Backend::Postgres => {
                #[cfg(feature = "postgres")]
                self.with_arrays(columns.len(), values, |arrays| {
                    let set = set(|column| format!("new.{column}"));
                    format!(
                        "UPDATE {table} SET {set} FROM {arrays} AS new({}) WHERE {table}.{key} = new.{key}",
                        columns.join(", ")
                    )
                })
                .await?;
                return Ok(());
            }
            // An upsert is the one way these two have to change many rows, each differently.
            Backend::Sqlite => {
                format!(" ON CONFLICT ({key}) DO UPDATE SET {}", set(|column| format!("excluded.{column}")))
            }
            Backend::MySql => {
                format!(" ON DUPLICATE KEY UPDATE {}", set(|column| format!("VALUES({column})")))
            }
        };
        let head = format!("INSERT INTO {table} ({})", [columns, required].concat().join(", "));
        let row = format!("({}{})", marks(columns.len()), ", ''".repeat(required.len()));
        self.with_rows(&head, &row, columns.len(), values, &tail).await
    }

    /// `head`, `VALUES` and `tail`.
    pub async fn with_values(
        &mut self,
        head: &str,
        width: usize,
        values: &[SqlValue],
        tail: &str,
    ) -> Result<()> {
        self.with_rows(head, &format!("({})", marks(width)), width, values, tail).await
    }

    async fn with_rows(
        &mut self,
        head: &str,
        row: &str,
        width: usize,
        mut values: &[SqlValue],
        tail: &str,
    ) -> Result<()> {
        while !values.is_empty() {
            let mut count = rows_that_fit(values, width, MOST_VALUES / width);
            // Round numbers of rows recur, as in the chunks of a batch job, and so do powers of two.
            if !count.is_multiple_of(100) {
                count = 1 << count.ilog2();
            }
            let (now, later) = values.split_at(count * width);
            self.execute(&format!("{head} VALUES {}{tail}", vec![row; count].join(", ")), now).await?;
            values = later;
        }
        Ok(())
    }

    /// Runs `sql` with `{keys}` replaced by a test for being one of `keys`.
    pub async fn query_keys(&mut self, sql: &str, keys: &[String]) -> Result<Vec<SqlRow>> {
        let mut found = Vec::new();
        #[cfg(feature = "postgres")]
        if self.backend() == Backend::Postgres && !keys.is_empty() {
            let query = sqlx::query(sqlx::AssertSqlSafe(sql.replace("{keys}", "= ANY($1)"))).bind(keys);
            let answer = query.fetch_all(self.ask_postgres()?).await;
            return self.answered(answer).await.map(super::link::rows);
        }
        for keys in keys.chunks(512) {
            let padded: Vec<SqlValue> =
                keys.iter().cycle().take(keys.len().next_power_of_two()).map(SqlValue::from).collect();
            found.extend(
                self.query(&sql.replace("{keys}", &format!("IN ({})", marks(padded.len()))), &padded).await?,
            );
        }
        Ok(found)
    }

    /// Sends each column as an array. Columns of integers are `bigint`, and all others text.
    #[cfg(feature = "postgres")]
    async fn with_arrays(
        &mut self,
        width: usize,
        mut values: &[SqlValue],
        sql: impl Fn(&str) -> String,
    ) -> Result<()> {
        while !values.is_empty() {
            let (now, later) = values.split_at(width * rows_that_fit(values, width, 10_000));
            let column = |index: usize| now.iter().skip(index).step_by(width);
            let is_int = |index| column(index).any(|value| matches!(value, SqlValue::Int(_)));
            let arrays: Vec<_> = (0..width)
                .map(|index| format!("${}::{}[]", index + 1, if is_int(index) { "int8" } else { "text" }))
                .collect();
            let mut query = sqlx::query(sqlx::AssertSqlSafe(sql(&format!("unnest({})", arrays.join(", ")))));
            for index in 0..width {
                query = if is_int(index) {
                    query.bind(
                        column(index)
                            .map(|value| if let SqlValue::Int(number) = value { Some(*number) } else { None })
                            .collect::<Vec<_>>(),
                    )
                } else {
                    query.bind(
                        column(index)
                            .map(
                                |value| {
                                    if let SqlValue::Text(text) = value { Some(text.as_str()) } else { None }
                                },
                            )
                            .collect::<Vec<_>>(),
                    )
                };
            }
            let answer = query.execute(self.ask_postgres()?).await;
            self.answered(answer).await?;
            values = later;
        }
        Ok(())
    }
}

/// At least one.
fn rows_that_fit(values: &[SqlValue], width: usize, most: usize) -> usize {
    let size = |value: &SqlValue| match value {
        SqlValue::Text(text) => text.len(),
        SqlValue::Bytes(bytes) => bytes.len(),
        _ => 8,
    };
    let mut bytes = 0;
    let fits = |row: &&[SqlValue]| {
        bytes += row.iter().map(size).sum::<usize>();
        bytes <= MOST_BYTES
    };
    values.chunks(width).take(most).take_while(fits).count().max(1)
}
