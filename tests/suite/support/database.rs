//! A fresh, real database for each test. `.ci/databases start` provides the servers.

use std::sync::atomic::{AtomicU32, Ordering};

use scheduled_runtime::{Backend, Builder, Scheduler};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};

use super::secs;

/// Makes a test of each function for each database whose feature is on.
macro_rules! on_each_database {
    ($($test:ident),* $(,)?) => {
        on_each_database!(@one "sqlite" sqlite Sqlite $($test)*);
        on_each_server!($($test),*);
    };
    (@one $feature:literal $module:ident $backend:ident $($test:ident)*) => {
        #[cfg(feature = $feature)]
        mod $module {$(
            #[test]
            fn $test() {
                super::$test(&$crate::support::database::Database::new(scheduled_runtime::Backend::$backend));
            }
        )*}
    };
}

macro_rules! on_each_server {
    ($($test:ident),* $(,)?) => {
        on_each_database!(@one "postgres" postgres Postgres $($test)*);
        on_each_database!(@one "mysql" mysql MySql $($test)*);
    };
}

pub struct Database {
    pub backend: Backend,
    pub url: String,
    pub folder: tempfile::TempDir,
    /// The server's URL and this database's name there.
    on_server: Option<(String, String)>,
}

impl Database {
    pub fn new(backend: Backend) -> Self {
        let from = |variable, default: &str| Some(std::env::var(variable).unwrap_or(default.to_owned()));
        let server = match backend {
            Backend::Sqlite => None,
            Backend::Postgres => {
                from("TEST_POSTGRES_URL", "postgres://scheduled:only-for-tests@127.0.0.1:54320/postgres")
            }
            Backend::MySql => {
                from("TEST_MYSQL_URL", "mysql://scheduled:only-for-tests@127.0.0.1:33060/mysql")
            }
        };
        Self::on(backend, server)
    }

    pub fn on(backend: Backend, server: Option<String>) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let folder = tempfile::tempdir().unwrap();
        let Some(server) = server else {
            return Self {
                backend,
                url: format!("sqlite://{}/jobs.db?mode=rwc", folder.path().display()),
                folder,
                on_server: None,
            };
        };
        let name = format!("test_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        for sql in [format!("DROP DATABASE IF EXISTS {name}"), format!("CREATE DATABASE {name}")] {
            run(&server, &sql).unwrap_or_else(|error| {
                panic!("{backend:?} was asked for and is missing; run `.ci/databases start`: {error}")
            });
        }
        Self {
            backend,
            url: format!("{}/{name}", server.rsplit_once('/').unwrap().0),
            folder,
            on_server: Some((server, name)),
        }
    }

    /// A node in this process, with these declared jobs.
    pub fn node(&self, jobs: &[&str]) -> Builder {
        Scheduler::builder().only(jobs).store(&self.url).lease(secs(10))
    }

    /// A node that runs nothing.
    pub fn observer(&self) -> Scheduler {
        self.node(&[]).node_name("observer").start().unwrap()
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        run(&self.url, sql).unwrap();
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        run(&self.url, sql).unwrap()[0].get(0)
    }

    #[cfg(all(feature = "postgres", feature = "mysql", feature = "admin", feature = "batch"))]
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<sqlx::any::AnyRow> {
        run(&self.url, sql).unwrap()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Some((server, name)) = &self.on_server {
            let force = if self.backend == Backend::Postgres { " WITH (FORCE)" } else { "" };
            drop(run(server, &format!("DROP DATABASE {name}{force}")));
        }
    }
}

fn run(url: &str, sql: &str) -> sqlx::Result<Vec<sqlx::any::AnyRow>> {
    sqlx::any::install_default_drivers();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut connection = AnyConnection::connect(url).await?;
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
        connection.close().await.map(|()| rows)
    })
}
