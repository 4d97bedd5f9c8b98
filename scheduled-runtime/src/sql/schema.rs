//! Our tables, and their versions.
//!
//! A released migration is never changed: add another. Each statement may run twice, since MySQL
//! commits every one by itself and a node may die between two.

use super::{Backend, Link, values};
use crate::{Error, ErrorKind, Result};

struct Table {
    name: &'static str,
    /// `KEY` is short text that compares byte for byte, and `LONG` any other text. Times are
    /// nanoseconds since 1970.
    columns: &'static [&'static str],
    indexes: &'static [Index],
}

struct Index {
    name: &'static str,
    columns: &'static str,
    /// A column and a test of it. MySQL has no partial indexes, so there the column leads the index.
    only: Option<(&'static str, &'static str)>,
}

const MIGRATIONS_TABLE: Table = Table {
    name: "scheduled_migrations",
    columns: &["version BIGINT NOT NULL", "PRIMARY KEY (version)"],
    indexes: &[],
};

/// Format `n` is the first `n` of these.
const MIGRATIONS: &[&[Table]] = &[
    &[
        Table {
            name: "scheduled_jobs",
            columns: &[
                "id KEY NOT NULL",
                "handler KEY NOT NULL",
                "pool KEY NOT NULL",
                "due_at BIGINT NOT NULL",
                "running BIGINT NOT NULL",
                "standing BIGINT NOT NULL",
                "spec LONG NOT NULL",
                "state LONG NOT NULL",
                "data LONG",
                "declaration LONG",
                "PRIMARY KEY (id)",
            ],
            indexes: &[
                Index { name: "due", columns: "pool, due_at", only: None },
                Index { name: "running", columns: "id", only: Some(("running", "> 0")) },
                Index { name: "failing", columns: "id", only: Some(("standing", "= 1")) },
            ],
        },
        Table {
            name: "scheduled_runs",
            columns: &[
                "job_id KEY NOT NULL",
                "finished_at BIGINT NOT NULL",
                "token BIGINT NOT NULL",
                "sort BIGINT NOT NULL",
                "scheduled_at BIGINT NOT NULL",
                "started_at BIGINT NOT NULL",
                "lateness BIGINT NOT NULL",
                "attempt BIGINT NOT NULL",
                "by_hand BIGINT NOT NULL",
                "outcome KEY NOT NULL",
                "error LONG",
                "pool KEY NOT NULL",
                "node KEY NOT NULL",
                "PRIMARY KEY (job_id, finished_at, token)",
            ],
            indexes: &[Index { name: "age", columns: "sort, finished_at", only: None }],
        },
        Table {
            name: "scheduled_nodes",
            columns: &[
                "token BIGINT NOT NULL",
                "name KEY NOT NULL",
                "started_at BIGINT NOT NULL",
                "seen_at BIGINT NOT NULL",
                "expires_at BIGINT NOT NULL",
                "handlers LONG NOT NULL",
                "pools LONG NOT NULL",
                "PRIMARY KEY (token)",
            ],
            indexes: &[],
        },
    ],
    &[
        Table {
            name: "scheduled_batch_executions",
            columns: &[
                "id BIGINT NOT NULL",
                "instance KEY NOT NULL",
                "number BIGINT NOT NULL",
                "job KEY NOT NULL",
                "run_id BIGINT NOT NULL",
                "in_series BIGINT NOT NULL",
                "status KEY NOT NULL",
                "started_at BIGINT NOT NULL",
                "lease_until BIGINT NOT NULL",
                "stop_asked BIGINT NOT NULL",
                "record LONG NOT NULL",
                "PRIMARY KEY (id)",
                "UNIQUE (instance, number)",
            ],
            indexes: &[
                Index { name: "job", columns: "job, id", only: None },
                Index { name: "run_id", columns: "job, run_id", only: None },
                Index { name: "age", columns: "job, started_at", only: Some(("in_series", "= 1")) },
            ],
        },
        Table {
            name: "scheduled_batch_skips",
            columns: &[
                "execution BIGINT NOT NULL",
                "number BIGINT NOT NULL",
                "item LONG NOT NULL",
                "PRIMARY KEY (execution, number)",
            ],
            indexes: &[],
        },
    ],
];

impl Table {
    fn create(&self, backend: Backend) -> String {
        let (key, long, options) = match backend {
            Backend::Sqlite => ("TEXT", "TEXT", " WITHOUT ROWID"),
            Backend::Postgres => ("TEXT COLLATE \"C\"", "TEXT", ""),
            // Even its binary collations ignore trailing spaces.
            Backend::MySql => {
                ("VARBINARY(400)", "LONGTEXT", " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin")
            }
        };
        let column = |line: &&str| match line.split(' ').nth(1) {
            Some("KEY") if !line.starts_with("PRIMARY") => line.replacen("KEY", key, 1),
            Some("LONG") => line.replacen("LONG", long, 1),
            _ => (*line).to_owned(),
        };
        let mut lines: Vec<String> = self.columns.iter().map(column).collect();
        let mut indexes = String::new();
        for Index { name, columns, only } in self.indexes {
            let name = format!("{}_{name}", self.name);
            if backend == Backend::MySql {
                lines.push(format!(
                    "INDEX {name} ({}{columns})",
                    only.map(|(column, _)| format!("{column}, ")).unwrap_or_default()
                ));
            } else {
                let only = only.map(|(column, test)| format!(" WHERE {column} {test}")).unwrap_or_default();
                indexes +=
                    &format!("CREATE INDEX IF NOT EXISTS {name} ON {} ({columns}){only};\n", self.name);
            }
        }
        format!(
            "CREATE TABLE IF NOT EXISTS {} (\n  {}\n){options};\n{indexes}",
            self.name,
            lines.join(",\n  ")
        )
    }
}

/// The SQL that brings a store from format `from` up to date; 0 is an empty database. An
/// administrator can run it where the program, with `migrate = false`, may not.
///
/// ```
/// use scheduled_runtime::{Backend, schema_sql};
///
/// assert!(schema_sql(Backend::Postgres, 0).contains("CREATE TABLE IF NOT EXISTS scheduled_jobs"));
/// ```
pub fn schema_sql(backend: Backend, from: usize) -> String {
    let mut sql = if from == 0 { MIGRATIONS_TABLE.create(backend) } else { String::new() };
    for (version, tables) in (1..).zip(MIGRATIONS).skip(from) {
        sql.extend(tables.iter().map(|table| table.create(backend)));
        sql += &format!("INSERT INTO scheduled_migrations (version) VALUES ({version});\n");
    }
    sql
}

impl Link {
    /// Brings the tables up to date, or with `may_change` off only checks them.
    pub async fn migrate(&mut self, may_change: bool) -> Result<()> {
        let version = self.version().await?;
        if version == MIGRATIONS.len() {
            return Ok(());
        }
        if !may_change {
            let sql = schema_sql(self.backend(), version);
            let problem =
                format!("the store has format {version} and this program needs {}", MIGRATIONS.len());
            return Err(Error::new(
                ErrorKind::Store,
                format!("{problem}; set `migrate = true`, or have this run:\n\n{sql}"),
            ));
        }
        // The session ends with this call, and its lock with it.
        self.discard();
        if self.backend() == Backend::MySql
            && self
                .query_int("SELECT GET_LOCK(CONCAT('scheduled ', LEFT(SHA2(DATABASE(), 256), 32)), 300)", &[])
                .await?
                != Some(1)
        {
            return Err(Error::new(
                ErrorKind::Store,
                "another node has been migrating the store for five minutes; check on it, and start again",
            ));
        }
        self.begin().await?;
        if self.backend() == Backend::Postgres {
            self.execute("SELECT pg_advisory_xact_lock(?)", &values![i64::from_be_bytes(*b"schedule")])
                .await?;
        }
        let sql = schema_sql(self.backend(), self.version().await?);
        if !sql.is_empty() {
            let fix = "give the user the right to create tables, or set `migrate = false` to see the SQL";
            self.script(&sql).await.map_err(|error| {
                Error::new(error.kind(), format!("could not migrate the store: {error}; {fix}"))
            })?;
        }
        self.commit().await
    }

    async fn version(&mut self) -> Result<usize> {
        let tables = match self.backend() {
            Backend::Sqlite => "sqlite_master WHERE name",
            Backend::Postgres => "pg_tables WHERE schemaname = ANY(current_schemas(false)) AND tablename",
            Backend::MySql => "information_schema.tables WHERE table_schema = DATABASE() AND table_name",
        };
        if self.query_int(&format!("SELECT COUNT(*) FROM {tables} = 'scheduled_migrations'"), &[]).await?
            == Some(0)
        {
            return Ok(0);
        }
        let version =
            self.query_int("SELECT MAX(version) FROM scheduled_migrations", &[]).await?.unwrap_or(0) as usize;
        if version > MIGRATIONS.len() {
            let problem = format!(
                "the store has format {version}, and this program knows only up to {}",
                MIGRATIONS.len()
            );
            return Err(Error::new(
                ErrorKind::Store,
                format!("{problem}; upgrade `scheduled-runtime`. The store was not changed"),
            ));
        }
        Ok(version)
    }
}
