//! One way to talk to SQLite, PostgreSQL and MySQL, for the store and for batch jobs.

mod bulk;
mod connect;
mod fault;
mod link;
#[cfg(feature = "batch")]
mod load;
mod marks;
mod row;
mod schema;
mod turnstile;

pub(crate) use connect::{Database, Purpose};
pub(crate) use link::Link;
pub(crate) use marks::marks;
pub use row::SqlRow;
pub use schema::schema_sql;

use crate::{
    Error, ErrorKind, Result,
    time::{self, Nanos},
};
pub(crate) use crate::{error::Fault, sql_value::SqlValue};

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

/// Text as a key. PostgreSQL cannot hold a NUL, so it is escaped in a way that keeps byte order.
pub(crate) fn to_key(text: &str) -> String {
    if text.bytes().all(|byte| byte > 1) {
        return text.to_owned();
    }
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
