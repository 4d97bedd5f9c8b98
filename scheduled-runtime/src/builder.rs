use std::{fmt, path::PathBuf, time::Duration};

use jiff::tz::TimeZone;
use scheduled_cron::keys::Value;

use crate::{Listener, config::Entry, state::States, time};

/// Sets a [`Scheduler`](crate::Scheduler) up. What it sets wins over `scheduled.toml` and the environment.
///
/// Wrong values are reported by [`start`](Self::start), [`run`](Self::run) or [`simulate`](Self::simulate).
#[derive(Default)]
#[must_use = "a builder does nothing until `start`, `run` or `simulate`"]
pub struct Builder {
    pub(crate) entries: Vec<Entry>,
    pub(crate) zone: Option<TimeZone>,
    pub(crate) config_file: Option<PathBuf>,
    pub(crate) only: Option<Vec<String>>,
    pub(crate) states: States,
    pub(crate) listeners: Vec<Box<dyn Listener>>,
    #[cfg(feature = "batch")]
    pub(crate) batch_jobs: Vec<crate::batch::BatchJob>,
}

/// A time zone or its name, for [`Builder::zone`].
#[derive(Clone, Debug)]
pub enum Zone {
    /// A zone at hand.
    Known(TimeZone),
    /// An IANA name such as `Asia/Seoul`, or an offset such as `+09:00`.
    Named(String),
}

impl From<TimeZone> for Zone {
    fn from(zone: TimeZone) -> Self {
        Self::Known(zone)
    }
}

impl From<&str> for Zone {
    fn from(name: &str) -> Self {
        Self::Named(name.to_owned())
    }
}

impl From<String> for Zone {
    fn from(name: String) -> Self {
        Self::Named(name)
    }
}

impl Builder {
    /// How many threads the jobs share. The default is 1.
    pub fn pool_size(self, threads: usize) -> Self {
        self.count(&["pool_size"], threads)
    }

    /// What comes before the number in those threads' names. The default is `scheduling-`.
    pub fn thread_name_prefix(self, prefix: impl Into<String>) -> Self {
        self.set(&["thread_name_prefix"], prefix.into().into())
    }

    /// How many `async` runs go at once, of all jobs together. The default is 256.
    pub fn async_pool_size(self, runs: usize) -> Self {
        self.count(&["async_pool_size"], runs)
    }

    /// Declares a pool for the jobs that name it. Its threads are `name-1`, `name-2` and so on.
    pub fn pool(self, name: impl AsRef<str>, threads: usize) -> Self {
        self.count(&["pools", name.as_ref()], threads)
    }

    /// The zone of cron expressions that name none. The default is the system's, and UTC in a simulation.
    pub fn zone(self, zone: impl Into<Zone>) -> Self {
        match zone.into() {
            Zone::Known(zone) => Self { zone: Some(zone), ..self },
            Zone::Named(name) => Self { zone: None, ..self }.set(&["zone"], name.into()),
        }
    }

    /// How late a slot may be before `misfire = "skip"` drops it. The default is 5 seconds.
    pub fn misfire_threshold(self, lateness: Duration) -> Self {
        self.duration("misfire_threshold", lateness)
    }

    /// How long a shutdown waits for runs in progress. The default is 25 seconds.
    pub fn shutdown_timeout(self, wait: Duration) -> Self {
        self.duration("shutdown_timeout", wait)
    }

    /// How many runs history keeps of each sort: of frequent, rare and one-off jobs, successful
    /// and not. The default is 10,000.
    pub fn history_limit(self, runs: usize) -> Self {
        self.count(&["history_limit"], runs)
    }

    /// How long history keeps a run. The default is 30 days.
    pub fn history_max_age(self, age: Duration) -> Self {
        self.duration("history_max_age", age)
    }

    /// Keeps jobs in a database: `sqlite://jobs.db`, `postgres://…` or `mysql://…`, each behind
    /// its feature. The default is `memory`.
    pub fn store(self, url: impl Into<String>) -> Self {
        self.set(&["store"], url.into().into())
    }

    /// How long a silent node keeps its runs before another takes them over. The default is 15 seconds.
    pub fn lease(self, lease: Duration) -> Self {
        self.duration("lease", lease)
    }

    /// Whether start-up creates and upgrades the store's tables, or only checks them. By default it does.
    pub fn migrate(self, migrate: bool) -> Self {
        self.set(&["migrate"], Value::Flag(migrate))
    }

    /// This node's name in history and on the admin page. The default is its host name and process id.
    pub fn node_name(self, name: impl Into<String>) -> Self {
        self.set(&["node_name"], name.into().into())
    }

    /// Serves the HTTP API and the page on this address, such as `127.0.0.1:8080`. It needs the
    /// `admin` feature and [a token](Self::admin_token).
    pub fn admin_listen(self, address: impl ToString) -> Self {
        self.set(&["admin", "listen"], address.to_string().into())
    }

    /// The secret that opens the HTTP API and the page: 16 characters or more.
    pub fn admin_token(self, token: impl Into<String>) -> Self {
        self.set(&["admin", "token"], token.into().into())
    }

    /// Sets one key of a declared job, as `[jobs.name]` in the settings file does:
    /// `.job_setting("settle", "cron", "0 30 9 * * *")`, or `.job_setting("settle", "enabled", false)`.
    pub fn job_setting(self, job: impl AsRef<str>, key: impl AsRef<str>, value: impl ToString) -> Self {
        self.set(&["jobs", job.as_ref(), key.as_ref()], value.to_string().into())
    }

    /// Reads this file, which must exist, in place of `scheduled.toml`.
    pub fn config_file(self, path: impl Into<PathBuf>) -> Self {
        Self { config_file: Some(path.into()), ..self }
    }

    /// Takes only these `#[scheduled]` functions, as jobs and as handlers. The default is all.
    pub fn only(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { only: Some(names.into_iter().map(|name| name.as_ref().to_owned()).collect()), ..self }
    }

    /// Gives a value to the functions that take [`State<T>`](crate::State). There is one for each type.
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(value);
        self
    }

    /// Adds a listener. They are called in the order given.
    pub fn listener(mut self, listener: impl Listener) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    /// Adds a batch job, to be launched by its name.
    #[cfg(feature = "batch")]
    pub fn batch_job(mut self, job: crate::batch::BatchJob) -> Self {
        self.batch_jobs.push(job);
        self
    }

    fn set(mut self, path: &[&str], value: Value) -> Self {
        self.entries.push(Entry::from_builder(path, value));
        self
    }

    fn count(self, path: &[&str], count: usize) -> Self {
        self.set(path, Value::Number(count as i128))
    }

    fn duration(self, name: &str, duration: Duration) -> Self {
        self.set(&[name], time::in_words(time::length(duration)).into())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}
