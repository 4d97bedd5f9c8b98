//! One connection, its statements and its transaction.

use sqlx::{AssertSqlSafe, Executor, pool::PoolConnection};

use super::{
    Backend, Database, Fault, SqlRow, SqlValue, each_driver,
    row::NativeRow,
    turnstile::{self, Turn, Turnstile},
};
use crate::{
    Error, ErrorKind, Result,
    time::{self, Nanos},
};

pub(crate) enum Native {
    #[cfg(feature = "sqlite")]
    Sqlite(PoolConnection<sqlx::Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(PoolConnection<sqlx::Postgres>),
    #[cfg(feature = "mysql")]
    MySql(PoolConnection<sqlx::MySql>),
}

macro_rules! wrap_driver {
    ($($feature:literal $variant:ident $row:ty),*) => {$(
        #[cfg(feature = $feature)]
        impl From<PoolConnection<sqlx::$variant>> for Native {
            fn from(connection: PoolConnection<sqlx::$variant>) -> Self {
                Self::$variant(connection)
            }
        }

        #[cfg(feature = $feature)]
        impl From<$row> for NativeRow {
            fn from(row: $row) -> Self {
                Self::$variant(row)
            }
        }
    )*};
}
wrap_driver!("sqlite" Sqlite sqlx::sqlite::SqliteRow, "postgres" Postgres sqlx::postgres::PgRow, "mysql" MySql sqlx::mysql::MySqlRow);

/// A link dropped in a transaction closes its connection, which rolls the transaction back. That
/// also covers a statement that was abandoned half way.
pub(crate) struct Link {
    pub native: Native,
    database: Database,
    in_transaction: bool,
    turn_to_write: Option<Turn>,
}

macro_rules! bound {
    ($sql:expr, $values:expr, $backend:expr) => {{
        let mut query = sqlx::query(AssertSqlSafe($sql));
        for value in $values {
            query = match value {
                SqlValue::Null if $backend == Backend::Postgres => query,
                SqlValue::Null => query.bind(None::<i64>),
                SqlValue::Bool(flag) => query.bind(*flag),
                SqlValue::Int(number) => query.bind(*number),
                SqlValue::Float(number) => query.bind(*number),
                SqlValue::Text(text) => query.bind(text.as_str()),
                SqlValue::Bytes(bytes) => query.bind(bytes.as_slice()),
            };
        }
        query
    }};
}

impl Link {
    pub(super) fn new(native: Native, database: Database) -> Self {
        Self { native, database, in_transaction: false, turn_to_write: None }
    }

    pub fn backend(&self) -> Backend {
        self.database.backend()
    }

    #[cfg(feature = "batch")]
    pub fn is_in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// `?` stands for a value on every database. Gives the number of rows changed.
    pub async fn execute(&mut self, sql: &str, values: &[SqlValue]) -> Result<u64> {
        if self.in_transaction || self.backend() != Backend::Sqlite {
            return self.execute_now(sql, values).await;
        }
        // Only a transaction waits its turn.
        self.begin().await?;
        let changed = self.execute_now(sql, values).await?;
        self.commit().await.map(|()| changed)
    }

    async fn execute_now(&mut self, sql: &str, values: &[SqlValue]) -> Result<u64> {
        let (sql, backend) = (self.in_dialect(sql, values), self.backend());
        Ok(
            each_driver!(Native, &mut self.native, connection => connection.execute(bound!(sql, values, backend)).await?.rows_affected()),
        )
    }

    pub async fn query(&mut self, sql: &str, values: &[SqlValue]) -> Result<Vec<SqlRow>> {
        let (sql, backend) = (self.in_dialect(sql, values), self.backend());
        Ok(
            each_driver!(Native, &mut self.native, connection => rows(connection.fetch_all(bound!(sql, values, backend)).await?)),
        )
    }

    /// The first column of the first row.
    pub async fn query_int(&mut self, sql: &str, values: &[SqlValue]) -> Result<Option<i64>> {
        Ok(self.query(sql, values).await?.first().map(|row| row.optional_int(0)).transpose()?.flatten())
    }

    /// Any number of statements without values, in one round trip.
    pub async fn script(&mut self, sql: &str) -> Result<Vec<SqlRow>> {
        let script = sqlx::raw_sql(AssertSqlSafe(sql));
        Ok(each_driver!(Native, &mut self.native, connection => rows(connection.fetch_all(script).await?)))
    }

    /// The database's clock.
    pub async fn clock(&mut self) -> Result<Nanos> {
        self.clock_after("").await
    }

    async fn clock_after(&mut self, statements: &str) -> Result<Nanos> {
        let micros = match self.backend() {
            Backend::Postgres => "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint",
            Backend::MySql => "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
            Backend::Sqlite => return Ok(time::nanos(jiff::Timestamp::now())),
        };
        let rows = self.script(&format!("{statements}SELECT {micros}")).await?;
        Ok(rows
            .first()
            .ok_or_else(|| Error::new(ErrorKind::Store, "the database did not tell the time"))?
            .int(0)?
            * 1000)
    }

    /// Begins a transaction that may write, and reads the database's clock in the same round trip.
    pub async fn begin(&mut self) -> Result<Nanos> {
        self.in_transaction = true;
        let Some(turnstile) = self.turnstile() else {
            let level = if self.backend() == Backend::Postgres {
                "BEGIN ISOLATION LEVEL READ COMMITTED;"
            } else {
                "BEGIN;"
            };
            return self.clock_after(level).await;
        };
        self.turn_to_write = Some(turnstile.wait().await);
        let since = std::time::Instant::now();
        loop {
            match self.script(turnstile::BEGIN).await {
                Err(error)
                    if error.fault == Some(Fault::Busy) && since.elapsed() < turnstile::LONGEST_WAIT => {}
                result => return result.and(self.clock().await),
            }
        }
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.end("COMMIT").await
    }

    /// Does nothing outside a transaction.
    pub async fn rollback(&mut self) -> Result<()> {
        if self.in_transaction { self.end("ROLLBACK").await } else { Ok(()) }
    }

    async fn end(&mut self, statement: &str) -> Result<()> {
        self.script(statement).await?;
        (self.in_transaction, self.turn_to_write) = (false, None);
        Ok(())
    }

    /// Keeps the connection from going back to the pool.
    pub fn discard(&mut self) {
        each_driver!(Native, &mut self.native, connection => connection.close_on_drop());
    }

    fn turnstile(&self) -> Option<Turnstile> {
        match &self.database {
            #[cfg(feature = "sqlite")]
            Database::Sqlite((_, turnstile)) => Some(turnstile.clone()),
            #[allow(unreachable_patterns)]
            _ => None,
        }
    }

    /// The clause that locks the rows read. An SQLite transaction has them all already.
    pub fn for_update(&self) -> &'static str {
        if self.backend() == Backend::Sqlite { "" } else { " FOR UPDATE" }
    }

    fn in_dialect(&self, sql: &str, values: &[SqlValue]) -> String {
        if self.backend() == Backend::Postgres { numbered(sql, values) } else { sql.to_owned() }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.in_transaction {
            self.discard();
        }
    }
}

pub(super) fn rows(native: Vec<impl Into<NativeRow>>) -> Vec<SqlRow> {
    native.into_iter().map(|row| SqlRow(row.into())).collect()
}

/// Turns each `?` into PostgreSQL's `$n`. A prepared statement is cached by its text and keeps the
/// types of its first values, so the text names the types, and a null, which has none, is written out.
fn numbered(sql: &str, values: &[SqlValue]) -> String {
    let mut text = String::with_capacity(sql.len() + 10 * values.len());
    let (mut values, mut number, mut closer) = (values.iter(), 0, None);
    for (offset, character) in sql.char_indices() {
        match (closer, character) {
            (None, '?') if let Some(value) = values.next() => {
                let cast = match value {
                    SqlValue::Null => {
                        text.push_str("NULL");
                        continue;
                    }
                    SqlValue::Bool(_) => "bool",
                    SqlValue::Int(_) => "int8",
                    SqlValue::Float(_) => "float8",
                    SqlValue::Text(_) => "text",
                    SqlValue::Bytes(_) => "bytea",
                };
                number += 1;
                text.push_str(&format!("${number}::{cast}"));
                continue;
            }
            (None, '\'' | '"') => closer = Some(character),
            (None, '-') if sql[offset..].starts_with("--") => closer = Some('\n'),
            (None, '/') if sql[offset..].starts_with("/*") => closer = Some('/'),
            (Some('/'), '/') if !sql[..offset].ends_with('*') => {}
            (Some(wanted), _) if wanted == character => closer = None,
            _ => {}
        }
        text.push(character);
    }
    text
}

#[cfg(test)]
mod tests {
    use crate::sql::values;

    #[test]
    fn only_question_marks_in_code_become_parameters() {
        let sql = "SELECT ?, 'it''s?', \"a?\" -- b's ?\n, /* c/d? */ ?, ?";
        let expected = "SELECT $1::int8, 'it''s?', \"a?\" -- b's ?\n, /* c/d? */ NULL, $2::text";
        assert_eq!(super::numbered(sql, &values![1, None::<i64>, "x"]), expected);
    }
}
