//! One way to talk to SQLite, PostgreSQL and MySQL, for the store and for batch jobs.

mod bulk;
mod connect;
mod link;
#[cfg(feature = "batch")]
mod load;
mod row;
mod schema;
mod turnstile;

pub(crate) use bulk::marks;
pub(crate) use connect::{Database, Purpose};
pub(crate) use link::Link;
pub use row::SqlRow;
pub use schema::schema_sql;

pub(crate) use crate::sql_value::SqlValue;
use crate::{
    Error, ErrorKind, Result,
    time::{self, Nanos},
};

/// A kind of database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// SQLite.
    Sqlite,
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    MySql,
}

/// Runs one expression on whichever variant an enum of drivers has.
macro_rules! each_driver {
    ($kind:ident, $value:expr, $inner:pat => $body:expr) => {
        match $value {
            #[cfg(feature = "sqlite")]
            $kind::Sqlite($inner) => $body,
            #[cfg(feature = "postgres")]
            $kind::Postgres($inner) => $body,
            #[cfg(feature = "mysql")]
            $kind::MySql($inner) => $body,
        }
    };
}
use each_driver;

/// The parameters of a statement.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::sql::SqlValue::from($value)),*] };
}
pub(crate) use values;

/// How a statement went wrong, where the caller can do something about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Duplicate,
    /// The database gave this transaction up in favour of another. It may be tried again.
    Conflict,
    /// The values were refused.
    Data,
    /// Another process has SQLite's write lock.
    Busy,
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let fault = error.as_database_error().and_then(|refusal| {
            let code = refusal.code().unwrap_or_default();
            match refusal.kind() {
                sqlx::error::ErrorKind::UniqueViolation => Some(Fault::Duplicate),
                // SQLite's codes are short numbers, whose low byte is 5 for all kinds of busy.
                sqlx::error::ErrorKind::Other if code.len() != 5 => {
                    code.parse().is_ok_and(|code: u32| code % 256 == 5).then_some(Fault::Busy)
                }
                // SQLSTATE classes: 40 is a rollback, 22 a bad value, 23 a constraint.
                sqlx::error::ErrorKind::Other if code.starts_with("40") => Some(Fault::Conflict),
                sqlx::error::ErrorKind::Other if !code.starts_with("22") && !code.starts_with("23") => None,
                _ => Some(Fault::Data),
            }
        });
        let message = match &error {
            sqlx::Error::PoolTimedOut => "the database accepts no connection; check that it is up".to_owned(),
            sqlx::Error::Database(refusal) => format!("the database says: {}", refusal.message()),
            other => other.to_string(),
        };
        Self::new(ErrorKind::Store, message).with_fault(fault)
    }
}

/// Text as a key. PostgreSQL cannot hold a NUL, so it is escaped in a way that keeps byte order.
pub(crate) fn to_key(text: &str) -> String {
    text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01")
}

fn from_key(key: String) -> String {
    if !key.contains('\x01') {
        return key;
    }
    let mut characters = key.chars();
    let unescaped = || match characters.next()? {
        '\x01' => Some(if characters.next() == Some('\x01') { '\0' } else { '\x01' }),
        other => Some(other),
    };
    std::iter::from_fn(unescaped).collect()
}

/// A random positive number that no other node will draw.
pub(crate) fn new_token() -> i64 {
    use std::hash::{BuildHasher, RandomState};
    (RandomState::new().hash_one(()) >> 1) as i64
}

/// A connection can go silent, and no call may hang on it.
pub(crate) async fn within<T>(limit: Nanos, work: impl Future<Output = Result<T>>) -> Result<T> {
    let timed_out = |_| {
        Error::new(ErrorKind::Store, format!("the database did not answer within {}", time::in_words(limit)))
    };
    tokio::time::timeout(time::duration(limit), work).await.map_err(timed_out)?
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our own types have only text for keys")
}
