//! From a URL to a pool. No error here quotes the URL, which may hold a password.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, pool::PoolOptions};

use super::{Backend, Link, each_driver};
use crate::{Error, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// The store's own statements. A transaction that stalls this long is rolled back by the
    /// server, so that a frozen node frees its rows.
    Store { stall_limit: Duration },
    /// Users' statements, on sessions as the server makes them.
    #[cfg(feature = "batch")]
    Batch,
}

impl Purpose {
    pub fn store(lease: Duration) -> Self {
        Self::Store { stall_limit: (lease / 3).max(Duration::from_secs(1)) }
    }
}

#[derive(Clone)]
pub(crate) enum Database {
    #[cfg(feature = "sqlite")]
    Sqlite((sqlx::SqlitePool, super::turnstile::Turnstile)),
    #[cfg(feature = "postgres")]
    Postgres((sqlx::PgPool, ())),
    #[cfg(feature = "mysql")]
    MySql((sqlx::MySqlPool, ())),
}

impl Database {
    /// `url` is as the settings give it. The pool belongs to the runtime that this is called on.
    #[allow(unused_variables, reason = "each driver needs only some of them")]
    pub async fn open(url: &str, purpose: Purpose, connections: u32, may_create: bool) -> Result<Self> {
        let stall_limit = match purpose {
            Purpose::Store { stall_limit } => Some(stall_limit),
            #[cfg(feature = "batch")]
            Purpose::Batch => None,
        };
        match url.split(':').next().unwrap_or_default() {
            #[cfg(feature = "sqlite")]
            "sqlite" => sqlite::open(url, connections, may_create).await,
            #[cfg(feature = "postgres")]
            "postgres" => postgres::open(url, stall_limit, connections).await,
            #[cfg(feature = "mysql")]
            "mysql" => mysql::open(url, stall_limit, connections).await,
            _ => Err(Error::config("the settings let through a store whose feature is off")),
        }
    }

    pub fn backend(&self) -> Backend {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => Backend::Sqlite,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Backend::Postgres,
            #[cfg(feature = "mysql")]
            Self::MySql(_) => Backend::MySql,
        }
    }

    pub async fn close(&self) {
        let closed = async { each_driver!(Self, self, (pool, _) => pool.close().await) };
        drop(tokio::time::timeout(Duration::from_millis(500), closed).await);
    }

    pub async fn link(&self) -> Result<Link> {
        Ok(each_driver!(Self, self, (pool, _) => Link::new(pool.acquire().await?.into(), self.clone())))
    }
}

/// Connects once without the pool, which would hide the cause of a failure behind its retries.
async fn probe(options: &impl ConnectOptions<Connection: Sized>) -> Result<(), sqlx::Error> {
    let timed_out = |_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into());
    tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await.map_err(timed_out)??.close().await
}

fn cannot_open(place: &str, cause: sqlx::Error, fix: &str) -> Error {
    let cause = Error::from(cause).to_string();
    let fix = if cause.contains("certificate") {
        "check the host's name in `store`, and name a private authority's file with `ssl-ca=`"
    } else {
        fix
    };
    Error::new(ErrorKind::Store, format!("could not open the store ({place}): {cause}; {fix}"))
}

fn bad_url(cause: impl std::fmt::Display) -> Error {
    Error::config(format!("the `store` URL is malformed: {cause}"))
}

fn pool<D: sqlx::Database>(connections: u32, session_setup: String) -> PoolOptions<D>
where
    for<'c> &'c mut D::Connection: sqlx::Executor<'c>,
{
    PoolOptions::new().max_connections(connections).acquire_timeout(Duration::from_secs(3)).after_connect(
        move |connection, _| {
            let setup = sqlx::raw_sql(sqlx::AssertSqlSafe(session_setup.clone()));
            Box::pin(async move { sqlx::Executor::execute(connection, setup).await.map(drop) })
        },
    )
}

/// Parses a server's URL, and refuses one whose password would be taken for a part that errors show.
#[cfg(any(feature = "postgres", feature = "mysql"))]
fn server_url(url: &str, parameters: &[&str]) -> Result<url::Url> {
    use scheduled_cron::keys::{did_you_mean, quoted};
    const FIX: &str = "write `scheme://user:password@host:port/database`, with any `/ ? # @ %` in the password percent-encoded";
    let mut parsed = url::Url::parse(url).map_err(|cause| bad_url(format!("{cause}; {FIX}")))?;
    let stray_at = parsed.query_pairs().any(|(name, _)| name.contains('@'));
    if stray_at || parsed.path().contains('@') || parsed.fragment().is_some() || parsed.cannot_be_a_base() {
        return Err(bad_url(FIX));
    }
    // The driver would log an unknown one with its value, which may be a password under a misspelt name.
    let (known, unknown): (Vec<_>, Vec<_>) = parsed
        .query_pairs()
        .into_owned()
        .partition(|(name, _)| parameters.contains(&name.split('[').next().unwrap_or(name)));
    for (name, _) in unknown {
        let problem = format!("the `store` URL's parameter {} is unknown", quoted(&name));
        // Without it the connection might go unencrypted.
        if ["ssl", "tls"].iter().any(|word| name.to_lowercase().contains(word)) {
            return Err(Error::config(format!("{problem}; {}", did_you_mean(&name, parameters))));
        }
        crate::log::say!(WARN, "{problem}, and is ignored");
    }
    parsed.query_pairs_mut().clear().extend_pairs(known);
    Ok(parsed)
}

#[cfg(any(feature = "postgres", feature = "mysql"))]
const SERVER_FIX: &str = "check that the server is up, and the user, password and database in `store`";

#[cfg(feature = "postgres")]
mod postgres {
    use super::*;

    const PARAMETERS: [&str; 18] = [
        "sslmode",
        "ssl-mode",
        "sslrootcert",
        "ssl-root-cert",
        "ssl-ca",
        "sslcert",
        "ssl-cert",
        "sslkey",
        "ssl-key",
        "statement-cache-capacity",
        "host",
        "hostaddr",
        "port",
        "dbname",
        "user",
        "password",
        "application_name",
        "options",
    ];

    pub async fn open(url: &str, stall_limit: Option<Duration>, connections: u32) -> Result<Database> {
        let url = server_url(url, &PARAMETERS)?;
        let options =
            sqlx::postgres::PgConnectOptions::from_url(&url).map_err(bad_url)?.disable_statement_logging();
        let place = format!("PostgreSQL at {}:{}", options.get_host(), options.get_port());
        probe(&options).await.map_err(|cause| cannot_open(&place, cause, SERVER_FIX))?;
        // A queue's statistics are always out of date, and a plan made while the table was small
        // would scan it once it is large. Each of our statements has an index to use.
        let setup = stall_limit.map(|limit| {
            format!(
                "SET idle_in_transaction_session_timeout = {0}; SET enable_seqscan = off; SET enable_bitmapscan = off; \
                 SET tcp_user_timeout = {0}; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off; SET plan_cache_mode = force_generic_plan",
                limit.as_millis().min(i32::MAX as u128)
            )
        });
        // By default the server takes two hours to notice a host that has died in a step, with its locks.
        let for_steps = "SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; SET tcp_user_timeout = 30000";
        Ok(Database::Postgres((
            pool(connections, setup.unwrap_or(for_steps.to_owned())).connect_lazy_with(options),
            (),
        )))
    }
}

#[cfg(feature = "mysql")]
mod mysql {
    use super::*;

    const PARAMETERS: [&str; 15] = [
        "sslmode",
        "ssl-mode",
        "sslca",
        "ssl-ca",
        "sslcert",
        "ssl-cert",
        "sslkey",
        "ssl-key",
        "tls-sni-servername",
        "charset",
        "collation",
        "statement-cache-capacity",
        "socket",
        "timezone",
        "time-zone",
    ];

    pub async fn open(url: &str, stall_limit: Option<Duration>, connections: u32) -> Result<Database> {
        let options = sqlx::mysql::MySqlConnectOptions::from_url(&server_url(url, &PARAMETERS)?)
            .map_err(bad_url)?
            .disable_statement_logging();
        let place = format!("MySQL at {}:{}", options.get_host(), options.get_port());
        probe(&options).await.map_err(|cause| cannot_open(&place, cause, SERVER_FIX))?;
        // The default level would lock the gaps between rows, and read from an old snapshot.
        let mut setup = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED".to_owned();
        setup.extend(
            stall_limit
                .map(|limit| format!("; SET SESSION wait_timeout = {}", limit.as_secs().clamp(1, 86_400))),
        );
        // The server logs each idle connection that it has to close itself.
        let pool = pool(connections, setup)
            .idle_timeout(stall_limit.map_or(Duration::from_mins(10), |limit| limit / 3));
        Ok(Database::MySql((pool.connect_lazy_with(options), ())))
    }
}

#[cfg(feature = "sqlite")]
mod sqlite {
    use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};

    use super::*;

    pub async fn open(url: &str, connections: u32, may_create: bool) -> Result<Database> {
        let options: SqliteConnectOptions = url.parse().map_err(bad_url)?;
        if url.contains(":memory:")
            || url.contains("mode=memory")
            || options.get_filename().as_os_str().is_empty()
        {
            return Err(bad_url(
                "SQLite needs a file, as in `sqlite://jobs.db`; to keep jobs in memory, set no `store`",
            ));
        }
        let options = options
            .create_if_missing(may_create)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30))
            .row_buffer_size(1024)
            .disable_statement_logging();
        let path = options.get_filename();
        let mut opened = probe(&options).await;
        // Switching a new file to WAL does not wait for other nodes that do the same.
        for _ in 0..100 {
            if opened
                .as_ref()
                .err()
                .and_then(|error| error.as_database_error()?.code())
                .is_some_and(|code| code == "5")
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
                opened = probe(&options).await;
            }
        }
        let place = format!("SQLite file {}", path.display());
        opened.map_err(|cause| {
            cannot_open(&place, cause, "check that its folder exists and may be written to")
        })?;

        let turnstile = crate::sql::turnstile::Turnstile::of(path);
        Ok(Database::Sqlite((pool(connections, String::new()).connect_lazy_with(options), turnstile)))
    }
}
