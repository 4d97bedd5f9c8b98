//! What each database's errors mean for the caller.

use sqlx::error::{DatabaseError, ErrorKind as Refusal};

use crate::{Error, ErrorKind, error::Fault};

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let message = match &error {
            sqlx::Error::PoolTimedOut => "the database accepts no connection; check that it is up".to_owned(),
            sqlx::Error::Database(refusal) => format!("the database says: {}", refusal.message()),
            other => other.to_string(),
        };
        Self::new(ErrorKind::Store, message).with_fault(error.as_database_error().and_then(fault))
    }
}

fn fault(refusal: &dyn DatabaseError) -> Option<Fault> {
    match refusal.kind() {
        Refusal::UniqueViolation => return Some(Fault::Duplicate),
        Refusal::Other => {}
        _ => return Some(Fault::Data),
    }
    let code = refusal.code().unwrap_or_default();
    #[cfg(feature = "sqlite")]
    if refusal.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some() {
        // The low byte is the primary code: busy, too big, a constraint, a mismatch of types.
        return match code.parse::<u32>().ok()? % 256 {
            5 => Some(Fault::Busy),
            18..=20 => Some(Fault::Data),
            _ => None,
        };
    }
    // These have an SQLSTATE that says nothing: a lock's timeout, and values that do not convert.
    #[cfg(feature = "mysql")]
    match refusal.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>().map(|refusal| refusal.number()) {
        Some(1205) => return Some(Fault::Conflict),
        Some(1265 | 1366) => return Some(Fault::Data),
        _ => {}
    }
    // SQLSTATE classes: 40 is a rollback, 22 a bad value, 23 a constraint.
    match code.get(..2)? {
        "40" => Some(Fault::Conflict),
        "22" | "23" => Some(Fault::Data),
        _ => None,
    }
}
