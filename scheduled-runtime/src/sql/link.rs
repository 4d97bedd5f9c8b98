//! One connection, its statements and its transaction.

use sqlx::{AssertSqlSafe, Executor, pool::PoolConnection};

use super::{
    Backend, Database, Fault, SqlRow, SqlValue, each_driver,
    marks::numbered,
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

/// A link dropped in a transaction, or with a statement unanswered, closes its connection. The pool
/// would wait for that answer without limit.
pub(crate) struct Link {
    native: Native,
    database: Database,
    in_transaction: bool,
    /// The database has ended the transaction by itself, and would commit each further statement alone.
    was_rolled_back: bool,
    is_unanswered: bool,
    /// The server's number for this session, as of its latest transaction.
    pub session: i64,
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
        Self {
            native,
            database,
            in_transaction: false,
            was_rolled_back: false,
            is_unanswered: false,
            session: 0,
            turn_to_write: None,
        }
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
        let answer = each_driver!(Native, self.ask()?, connection => connection.execute(bound!(sql, values, backend)).await.map(|done| done.rows_affected()));
        self.answered(answer).await
    }

    pub async fn query(&mut self, sql: &str, values: &[SqlValue]) -> Result<Vec<SqlRow>> {
        let (sql, backend) = (self.in_dialect(sql, values), self.backend());
        let answer = each_driver!(Native, self.ask()?, connection => connection.fetch_all(bound!(sql, values, backend)).await.map(rows));
        self.answered(answer).await
    }

    /// Any number of statements without values, in one round trip.
    pub async fn script(&mut self, sql: &str) -> Result<Vec<SqlRow>> {
        let script = sqlx::raw_sql(AssertSqlSafe(sql));
        let answer =
            each_driver!(Native, self.ask()?, connection => connection.fetch_all(script).await.map(rows));
        self.answered(answer).await
    }

    /// As [`ask`](Self::ask), for what only PostgreSQL can do.
    #[cfg(feature = "postgres")]
    pub(super) fn ask_postgres(&mut self) -> Result<&mut sqlx::PgConnection> {
        match self.ask()? {
            Native::Postgres(connection) => Ok(connection),
            #[allow(unreachable_patterns)]
            _ => unreachable!("the caller has checked the backend"),
        }
    }

    /// The connection, for a statement whose result then goes to [`answered`](Self::answered).
    fn ask(&mut self) -> Result<&mut Native> {
        if self.was_rolled_back {
            let problem = "the database rolled the whole transaction back at an earlier error; return that error, and let the step be retried";
            return Err(Error::new(ErrorKind::Store, problem));
        }
        if std::mem::replace(&mut self.is_unanswered, true) {
            return Err(Error::new(ErrorKind::Store, "the connection was lost in an earlier statement"));
        }
        Ok(&mut self.native)
    }

    pub(super) async fn answered<T>(&mut self, answer: sqlx::Result<T>) -> Result<T> {
        self.is_unanswered = answer.as_ref().is_err_and(|error| {
            matches!(error, sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_))
        });
        let answer = answer.map_err(Error::from);
        // PostgreSQL itself refuses all that follows an error.
        if let Some(error) = answer.as_ref().err().filter(|_| self.in_transaction) {
            self.was_rolled_back = match self.backend() {
                Backend::Postgres => false,
                Backend::MySql => error.fault == Some(Fault::Conflict),
                // Only outside a transaction can one begin.
                Backend::Sqlite => {
                    error.fault != Some(Fault::Busy)
                        && each_driver!(Native, &mut self.native, connection => connection.execute("BEGIN").await.is_ok())
                }
            };
        }
        answer
    }

    /// The first column of the first row.
    pub async fn query_int(&mut self, sql: &str, values: &[SqlValue]) -> Result<Option<i64>> {
        Ok(self.query(sql, values).await?.first().map(|row| row.optional_int(0)).transpose()?.flatten())
    }

    /// The database's clock.
    pub async fn clock(&mut self) -> Result<Nanos> {
        self.clock_after("").await
    }

    async fn clock_after(&mut self, statements: &str) -> Result<Nanos> {
        let micros_and_session = match self.backend() {
            Backend::Postgres => {
                "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint, pg_backend_pid()::bigint"
            }
            Backend::MySql => {
                "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), CAST(CONNECTION_ID() AS SIGNED)"
            }
            Backend::Sqlite => return Ok(time::nanos(jiff::Timestamp::now())),
        };
        let rows = self.script(&format!("{statements}SELECT {micros_and_session}")).await?;
        let row =
            rows.first().ok_or_else(|| Error::new(ErrorKind::Store, "the database did not tell the time"))?;
        self.session = row.int(1)?;
        Ok(row.int(0)? * 1000)
    }

    /// Whether the server is at work on a statement of another link's [`session`](Self::session).
    #[cfg(feature = "batch")]
    pub async fn is_at_work(&mut self, session: i64) -> Result<bool> {
        let sql = match self.backend() {
            Backend::Postgres => {
                "SELECT COUNT(*) FROM pg_stat_activity WHERE pid = ? AND COALESCE(state, '') NOT LIKE 'idle%'"
            }
            Backend::MySql => {
                "SELECT COUNT(*) FROM information_schema.processlist WHERE id = ? AND command <> 'Sleep'"
            }
            Backend::Sqlite => return Ok(true),
        };
        Ok(self.query_int(sql, &[session.into()]).await? != Some(0))
    }

    /// Begins a transaction that may write, and reads the database's clock in the same round trip.
    pub async fn begin(&mut self) -> Result<Nanos> {
        self.in_transaction = true;
        let Some(turnstile) = self.turnstile() else {
            let level = if self.backend() == Backend::Postgres {
                "BEGIN ISOLATION LEVEL READ COMMITTED;"
            } else {
                // After `BEGIN`, a statement such as `TRUNCATE` would leave all that follow it to commit alone.
                "SET autocommit = 0;"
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
        self.was_rolled_back = false;
        if self.in_transaction { self.end("ROLLBACK").await } else { Ok(()) }
    }

    async fn end(&mut self, statement: &str) -> Result<()> {
        match self.backend() {
            Backend::MySql => self.script(&format!("{statement}; SET autocommit = 1")).await?,
            _ => self.script(statement).await?,
        };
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
        if self.in_transaction || self.is_unanswered {
            self.discard();
        }
    }
}

pub(super) fn rows(native: Vec<impl Into<NativeRow>>) -> Vec<SqlRow> {
    native.into_iter().map(|row| SqlRow(row.into())).collect()
}
