//! The JSON in a job's row. What is written here is stored format: add fields, and never change one.

use std::collections::BTreeMap;

use scheduled_cron::keys::{Key, Keys, Value};
use serde::{Deserialize, Serialize};

use crate::{
    Failure, Outcome, Trigger,
    engine::Attempt,
    options::Options,
    sql::to_json,
    time::{self, Nanos},
};

type KeyTexts = BTreeMap<String, String>;

/// What a job is, in the keys that the attribute has.
#[derive(Serialize, Deserialize)]
pub(super) struct Spec {
    triggers: Vec<KeyTexts>,
    /// For a declared job, those that are not the default. For an added one, those that are not
    /// its handler's, so that it follows a deploy that changes the attribute.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    keys: KeyTexts,
}

impl Spec {
    pub fn write<'a>(
        triggers: impl Iterator<Item = &'a Trigger>,
        options: &Options,
        base: &Options,
    ) -> String {
        to_json(&Self { triggers: triggers.map(trigger_keys).collect(), keys: option_keys(options, base) })
    }

    /// `spec` with these triggers, and with the `given` keys as `options` has them. A node that
    /// lacks the handler cannot tell which of those differ from the attribute's.
    pub fn edit<'a>(
        spec: &str,
        triggers: impl Iterator<Item = &'a Trigger>,
        options: &Options,
        given: &Keys,
    ) -> String {
        let mut keys = serde_json::from_str::<Self>(spec).map(|spec| spec.keys).unwrap_or_default();
        let is_given = |key: Key| match key {
            Key::Async | Key::MaxConcurrent => given.max_concurrent.is_some(),
            Key::Misfire => given.misfire.is_some(),
            Key::Jitter => given.jitter.is_some(),
            Key::Timeout => given.timeout.is_some(),
            Key::Retries => given.retries.is_some(),
            Key::RetryBackoff => given.retry_backoff.is_some(),
            Key::Recover => given.recover.is_some(),
            _ => false,
        };
        keys.extend(texts(all_keys(options).into_iter().filter(|(key, _)| is_given(*key))));
        to_json(&Self { triggers: triggers.map(trigger_keys).collect(), keys })
    }

    pub fn read(json: &str, base: &Options) -> Result<(Vec<Trigger>, Options), String> {
        let spec: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let triggers = spec.triggers.into_iter().map(|texts| Trigger::from_keys(&read_keys(texts)?));
        Ok((triggers.collect::<Result<_, _>>()?, base.with(&read_keys(spec.keys)?)?))
    }
}

fn read_keys(texts: KeyTexts) -> Result<Keys, String> {
    let given = texts.into_iter().map(|(name, text)| Ok((name.parse()?, Value::from(text))));
    Keys::read(&given.collect::<Result<Vec<_>, String>>()?, jiff::tz::db()).map_err(|error| error.message)
}

fn texts(pairs: impl IntoIterator<Item = (Key, Option<String>)>) -> KeyTexts {
    pairs.into_iter().filter_map(|(key, text)| Some((key.name().to_owned(), text?))).collect()
}

fn trigger_keys(trigger: &Trigger) -> KeyTexts {
    trigger.keys().into_iter().map(|(name, text)| (name.to_owned(), text)).collect()
}

fn all_keys(options: &Options) -> [(Key, Option<String>); 9] {
    [
        (Key::Async, Some(options.overlap.to_string())),
        (Key::MaxConcurrent, Some(options.max_concurrent.to_string())),
        (Key::Pool, options.pool.as_ref().map(ToString::to_string)),
        (Key::Misfire, Some(options.misfire.as_str().to_owned())),
        (Key::Jitter, Some(time::in_words(options.jitter))),
        (Key::Timeout, options.timeout.map(time::in_words)),
        (Key::Retries, Some(options.retries.to_string())),
        (Key::RetryBackoff, Some(time::in_words(options.retry_backoff))),
        (Key::Recover, Some(options.recover.to_string())),
    ]
}

fn option_keys(options: &Options, base: &Options) -> KeyTexts {
    if options == base {
        return KeyTexts::new();
    }
    // `max_concurrent` is not valid without `async` beside it.
    let is_needed = |key| key == Key::Async && options.max_concurrent != base.max_concurrent;
    texts(
        all_keys(options)
            .into_iter()
            .zip(all_keys(base))
            .filter(|(own, inherited)| own != inherited || is_needed(own.0))
            .map(|(own, _)| own),
    )
}

/// Where a job stands. All times are on the database's clock.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// For each trigger, its next slot and how many runs it has started.
    pub next: Vec<(Nanos, u32)>,
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub runs: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub skips: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub last_finished: Nanos,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_trouble: Option<(String, Vec<String>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<SavedAttempt>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leases: Vec<Lease>,
}

/// Slot, due time, number, failures, crashes, by hand, recovery, and the triggers charged.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedAttempt(Nanos, Nanos, u32, u32, u32, bool, bool, u32);

impl From<Attempt> for SavedAttempt {
    fn from(Attempt { slot, due, number, failures, crashes, manual, recovery, charged }: Attempt) -> Self {
        Self(slot, due, number, failures, crashes, manual, recovery, charged)
    }
}

impl From<SavedAttempt> for Attempt {
    fn from(
        SavedAttempt(slot, due, number, failures, crashes, manual, recovery, charged): SavedAttempt,
    ) -> Self {
        Self { slot, due, number, failures, crashes, manual, recovery, charged }
    }
}

/// A node's right to one run. Only the holder of its token can record that run's end.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Lease {
    pub token: i64,
    pub node: smol_str::SmolStr,
    pub since: Nanos,
    pub until: Nanos,
    pub attempt: SavedAttempt,
    #[serde(default, skip_serializing_if = "is_default")]
    pub superseded: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub data_edited: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
}

pub(super) fn outcome(name: &str, chain: Vec<String>) -> Outcome {
    let failure = Failure::from_chain(chain);
    match name {
        "succeeded" => Outcome::Succeeded,
        "panicked" => Outcome::Panicked(failure),
        "timed_out" => Outcome::TimedOut,
        "cancelled" => Outcome::Cancelled,
        "interrupted" => Outcome::Interrupted(failure),
        _ => Outcome::Failed(failure),
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
