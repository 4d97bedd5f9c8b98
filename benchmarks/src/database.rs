//! An empty database for each measurement, on the servers of `.ci/databases start`.

use anyhow::{Context, Result};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, any::AnyRow};

pub const ALL: [&str; 3] = ["postgres", "sqlite", "mysql"];

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime")
}

/// Gives the URL.
pub fn fresh(kind: &str) -> Result<String> {
    let server = match kind {
        "postgres" => "postgres://scheduled:only-for-tests@127.0.0.1:54320",
        "mysql" => "mysql://scheduled:only-for-tests@127.0.0.1:33060",
        _ => {
            let folder = std::env::temp_dir().join("scheduled-benchmark");
            drop(std::fs::remove_dir_all(&folder));
            std::fs::create_dir(&folder)?;
            return Ok(format!("sqlite://{}/jobs.db?mode=rwc", folder.display()));
        }
    };
    let mut session = Session::open(&format!("{server}/{kind}")).context("run `.ci/databases start`")?;
    session.run(if kind == "postgres" {
        "DROP DATABASE IF EXISTS benchmark WITH (FORCE)"
    } else {
        "DROP DATABASE IF EXISTS benchmark"
    })?;
    session.run("CREATE DATABASE benchmark")?;
    Ok(format!("{server}/benchmark"))
}

pub struct Session {
    connection: AnyConnection,
    runtime: tokio::runtime::Runtime,
}

impl Session {
    pub fn open(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let runtime = runtime();
        let mut session = Self { connection: runtime.block_on(AnyConnection::connect(url))?, runtime };
        if url.starts_with("sqlite") {
            session.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
        } else if url.starts_with("mysql") {
            session.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")?;
        }
        Ok(session)
    }

    pub fn run(&mut self, sql: &str) -> Result<Vec<AnyRow>> {
        Ok(self.runtime.block_on(sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection))?)
    }

    pub fn number(&mut self, sql: &str) -> Result<i64> {
        Ok(sqlx::Row::try_get(&self.run(sql)?[0], 0)?)
    }
}
