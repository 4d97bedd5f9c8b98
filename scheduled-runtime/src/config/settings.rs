//! The settings that hold for a whole scheduler.

use std::{collections::BTreeMap, time::Duration};

use jiff::tz::TimeZone;
use scheduled_cron::keys::{self, Value, did_you_mean, quoted};

use super::{Entry, Layer, Sources};
use crate::{Error, Result};

pub(super) const NAMES: &[&str] = &[
    "pool_size",
    "thread_name_prefix",
    "async_pool_size",
    "zone",
    "misfire_threshold",
    "shutdown_timeout",
    "history_limit",
    "history_max_age",
    "store",
    "lease",
    "migrate",
    "node_name",
    "admin.listen",
    "admin.token",
];

const MOST_THREADS: usize = 10_000;
const MOST_POOLS: usize = 1000;

/// It has no `Debug`, since it holds a password and a token.
#[derive(Clone)]
pub(crate) struct Settings {
    pub pool_size: usize,
    pub thread_name_prefix: String,
    pub async_pool_size: usize,
    pub pools: BTreeMap<String, usize>,
    pub zone: Option<TimeZone>,
    pub misfire_threshold: Duration,
    pub shutdown_timeout: Duration,
    pub history_limit: usize,
    pub history_max_age: Duration,
    pub store: Option<String>,
    pub lease: Duration,
    pub migrate: bool,
    pub node_name: Option<String>,
    pub admin_listen: Option<String>,
    pub admin_token: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            pool_size: 1,
            thread_name_prefix: "scheduling-".to_owned(),
            async_pool_size: 256,
            pools: BTreeMap::new(),
            zone: None,
            misfire_threshold: Duration::from_secs(5),
            shutdown_timeout: Duration::from_secs(25),
            history_limit: 10_000,
            history_max_age: Duration::from_hours(30 * 24),
            store: None,
            lease: Duration::from_secs(15),
            migrate: true,
            node_name: None,
            admin_listen: None,
            admin_token: None,
        }
    }
}

impl Settings {
    pub fn read(sources: &Sources) -> Result<Self> {
        let mut settings = Self::default();
        for (index, entry) in sources.entries.iter().enumerate() {
            let is_overridden = sources.entries[index + 1..]
                .iter()
                .take_while(|_| entry.path[0] != "jobs")
                .any(|later| later.path == entry.path);
            if !is_overridden {
                settings.apply(entry, sources)?;
            }
        }
        Ok(settings)
    }

    fn apply(&mut self, entry: &Entry, sources: &Sources) -> Result<()> {
        let path: Vec<&str> = entry.path.iter().map(String::as_str).collect();
        let name = path.join(".");
        let is_known = match path[..] {
            ["jobs", _, _] | ["jobs" | "pools" | "admin", ""] => return Ok(()),
            ["pools", _] => true,
            _ => NAMES.contains(&name.as_str()),
        };
        if !is_known {
            return Err(entry.blame(unknown(&path)));
        }
        let value =
            if entry.layer == Layer::File { sources.expand(&entry.value) } else { Ok(entry.value.clone()) };
        value
            .and_then(|value| self.set(&name, &value))
            .map_err(|problem| entry.blame(format!("{}: {problem}", quoted(&name))))
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        // A secret of the wrong type must not be quoted back.
        let optional = || {
            value
                .text()
                .map(|text| Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
                .map_err(|_| "it takes text; put it in quotes")
        };
        match name {
            "pool_size" => self.pool_size = count(value, MOST_THREADS)?,
            "thread_name_prefix" => self.thread_name_prefix = thread_name(value.text()?)?,
            "async_pool_size" => self.async_pool_size = count(value, 1_000_000)?,
            "zone" => self.zone = optional()?.map(|name| keys::zone(&name, jiff::tz::db())).transpose()?,
            "misfire_threshold" => self.misfire_threshold = keys::check_interval(value.duration()?)?,
            "shutdown_timeout" => self.shutdown_timeout = value.duration()?,
            "history_limit" => self.history_limit = count(value, 100_000_000)?,
            "history_max_age" => self.history_max_age = keys::check_interval(value.duration()?)?,
            "store" => {
                // Taken for memory, a URL that got lost would have every node run every job.
                let url = optional()?
                    .ok_or("no URL is set; give one, or `memory` to run every job in every process")?;
                self.store = (!url.eq_ignore_ascii_case("memory")).then(|| store(url)).transpose()?
            }
            "lease" => {
                self.lease = Some(value.duration()?)
                    .filter(|lease| *lease >= Duration::from_millis(500))
                    .ok_or("a lease this short would lapse in any hiccup; write `500ms` or more")?
            }
            "migrate" => self.migrate = value.flag()?,
            "node_name" => {
                self.node_name = optional()?.map(|name| keys::check_id(&name).map(|()| name)).transpose()?
            }
            "admin.listen" => {
                self.admin_listen = optional()?
                    .map(|address| needs_feature("admin", cfg!(feature = "admin")).map(|()| address))
                    .transpose()?
            }
            "admin.token" => self.admin_token = optional()?,
            _ => {
                let pool = name.strip_prefix("pools.").unwrap_or(name);
                keys::check_id(pool)?;
                if matches!(pool, "default" | "async") {
                    return Err("a built-in pool has that name; choose another, or set `pool_size` or `async_pool_size`".to_owned());
                }
                self.pools.insert(thread_name(pool)?, count(value, MOST_THREADS)?);
                if self.pools.len() > MOST_POOLS {
                    return Err(format!("there are over {MOST_POOLS} pools; let jobs share them"));
                }
            }
        }
        Ok(())
    }

    /// The zone of cron expressions that name none.
    pub fn default_zone(&self) -> Result<TimeZone> {
        match self.zone.clone().map_or_else(TimeZone::try_system, Ok) {
            Ok(zone) if !zone.is_unknown() => Ok(zone),
            _ => match std::env::var("TZ") {
                Ok(name) => Err(Error::config(format!(
                    "`TZ` is {}, which is no time zone; correct it, or set `zone`",
                    quoted(&name)
                ))),
                // A system with no zone at all, such as a bare container, is on UTC.
                Err(_) => Ok(TimeZone::UTC),
            },
        }
    }
}

fn unknown(path: &[&str]) -> String {
    let name = path.join(".");
    let name = name.trim_end_matches('.');
    match path {
        ["jobs", ..] => format!(
            "{} is not a job's key; write `[jobs.name]` and the keys below it, with quotes round a name that has a dot",
            quoted(name)
        ),
        [table, _, ..] if !matches!(*table, "admin" | "pools") => {
            format!("unknown table {}; {}", quoted(table), did_you_mean(table, &["jobs", "pools", "admin"]))
        }
        _ => format!("unknown setting {}; {}", quoted(name), did_you_mean(name, NAMES)),
    }
}

fn count(value: &Value, most: usize) -> Result<usize, String> {
    Some(value.number()?)
        .filter(|count| (1..=most).contains(count))
        .ok_or_else(|| format!("{value} is out of range; write 1 to {most}"))
}

fn thread_name(name: &str) -> Result<String, String> {
    if name.contains(char::is_control) {
        return Err("a thread's name cannot hold a control character; drop it".to_owned());
    }
    Ok(name.to_owned())
}

/// Gives the URL with the feature's name for its scheme. Its errors never quote it, since it may hold a password.
fn store(url: String) -> Result<String, String> {
    let (scheme, rest) = url.split_once(':').unwrap_or_default();
    let (feature, is_on) = match scheme.to_ascii_lowercase().as_str() {
        "sqlite" => ("sqlite", cfg!(feature = "sqlite")),
        "postgres" | "postgresql" => ("postgres", cfg!(feature = "postgres")),
        "mysql" | "mariadb" => ("mysql", cfg!(feature = "mysql")),
        _ => return Err("the URL must start with `sqlite://`, `postgres://` or `mysql://`".to_owned()),
    };
    needs_feature(feature, is_on).map(|()| format!("{feature}:{rest}"))
}

fn needs_feature(feature: &str, is_on: bool) -> Result<(), String> {
    if is_on {
        return Ok(());
    }
    Err(format!(
        "this needs the `{feature}` feature; add `features = [\"{feature}\"]` to `scheduled-runtime` in Cargo.toml"
    ))
}
