//! The file, the environment and the builder, into one checked value.

mod environment;
mod file;
mod job_keys;
mod settings;

use std::{path::Path, sync::Arc};

pub(crate) use job_keys::JobKeys;
use scheduled_cron::keys::{Value, did_you_mean, expand_placeholders, has_placeholder, quoted};
pub(crate) use settings::Settings;

use crate::{Error, Result};

/// One setting as it was given. Later entries are stronger.
#[derive(Clone)]
pub(crate) struct Entry {
    /// Such as `["jobs", "settle", "cron"]`.
    pub path: Vec<String>,
    pub value: Value,
    /// A file and line, a variable, or the builder.
    pub place: Arc<str>,
    pub layer: Layer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layer {
    File,
    Environment,
    Builder,
}

impl Entry {
    pub fn from_builder(path: &[&str], value: Value) -> Self {
        Self {
            path: path.iter().map(|&part| part.to_owned()).collect(),
            value,
            place: "the builder".into(),
            layer: Layer::Builder,
        }
    }

    fn blame(&self, problem: impl std::fmt::Display) -> Error {
        Error::config(format!("{}: {problem}", self.place))
    }
}

pub(crate) struct Sources {
    entries: Vec<Entry>,
    reads_environment: bool,
}

impl Sources {
    /// For a simulation, which must not depend on the machine.
    pub fn only_builder(entries: Vec<Entry>, jobs: &[&str]) -> Result<Self> {
        Self { entries, reads_environment: false }.checked(jobs)
    }

    /// Without `jobs`, the names of jobs are not checked.
    pub fn all(config_file: Option<&Path>, builder: Vec<Entry>, jobs: Option<&[&str]>) -> Result<Self> {
        let mut entries = file::read(config_file)?;
        let pools = entries.iter().chain(&builder).filter_map(|entry| match &entry.path[..] {
            [table, name] if table == "pools" => Some(name.as_str()),
            _ => None,
        });
        let pools: Vec<String> = pools.map(str::to_owned).collect();
        environment::read(jobs.unwrap_or_default(), &pools, &mut entries)?;
        entries.extend(builder);
        let sources = Self { entries, reads_environment: true };
        match jobs {
            Some(jobs) => sources.checked(jobs),
            None => Ok(sources),
        }
    }

    fn checked(self, jobs: &[&str]) -> Result<Self> {
        for entry in &self.entries {
            if let [table, job, ..] = &entry.path[..]
                && table == "jobs"
                && entry.path != ["jobs", ""]
                && !jobs.contains(&job.as_str())
            {
                return Err(entry.blame(format!(
                    "there is no job {}; {}",
                    quoted(job),
                    did_you_mean(job, jobs)
                )));
            }
        }
        Ok(self)
    }

    /// Fills in the placeholders of a text.
    fn expand(&self, value: &Value) -> Result<Value, String> {
        match value {
            Value::Text(text) if has_placeholder(text) && self.reads_environment => {
                expand_placeholders(text, |name| std::env::var(name).ok()).map(Value::from)
            }
            Value::Text(text) if has_placeholder(text) => expand_placeholders(text, |_| None).map(Value::from).map_err(|problem| {
                format!("{problem}\na simulation reads no environment; set the key with `.job_setting(job, key, value)`")
            }),
            _ => Ok(value.clone()),
        }
    }

    /// Lays each layer's keys for this job over its attributes.
    pub fn override_job(&self, keys: &mut JobKeys) -> Result<()> {
        for layer in [Layer::File, Layer::Environment, Layer::Builder] {
            let of_job = self.entries.iter().filter(|entry| entry.layer == layer).filter_map(|entry| {
                match &entry.path[..] {
                    [table, job, key] if table == "jobs" && job == keys.name() => Some((key.as_str(), entry)),
                    _ => None,
                }
            });
            keys.lay_over(&of_job.collect::<Vec<_>>(), self)?;
        }
        Ok(())
    }
}
