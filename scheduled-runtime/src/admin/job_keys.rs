//! From the attribute's keys, as JSON or a form gives them, to a job or an update.

use scheduled_cron::keys::{Key, Keys, Value};

use super::problem::{Answer, Problem};
use crate::{Job, JobStatus, Trigger, Update};

/// A key with no value is to be taken away.
pub(super) type Given = Vec<(Key, Option<Value>)>;

fn read(given: impl IntoIterator<Item = (Key, Option<Value>)>) -> Answer<Keys> {
    let values: Vec<_> = given.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    Keys::read(&values, jiff::tz::db()).map_err(|error| Problem::invalid(error.message))
}

pub(super) fn trigger(given: &Given) -> Answer<Trigger> {
    Trigger::from_keys(&read(given.iter().filter(|(key, _)| key.is_of_trigger()).cloned())?)
        .map_err(Problem::invalid)
}

pub(super) fn job(id: &str, handler: &str, given: Given) -> Answer<Job> {
    let (trigger, keys) = (trigger(&given)?, read(given)?);
    Ok(Job::from_handler(id, trigger, handler).key(|own| *own = keys))
}

/// The keys that run the job. Those of its trigger are left to the caller.
pub(super) fn update(given: &Given) -> Answer<Update> {
    let of_job = given.iter().filter(|(key, _)| !key.is_of_trigger());
    for (key, value) in of_job.clone() {
        if matches!(key, Key::Async | Key::Pool | Key::Local) || value.is_none() {
            return Err(Problem::invalid(format!(
                "{key} cannot be {} in place; delete the job and create it again",
                if value.is_none() { "unset" } else { "changed" }
            )));
        }
    }
    let mut update = Update::new();
    update.changes.keys = read(of_job.cloned())?;
    Ok(update)
}

/// The job's trigger with the given keys laid over it, if any is a trigger's. A count goes on from
/// where it stands, and a new schedule does not wait for the old initial delay.
pub(super) fn patched_trigger(job: &JobStatus, given: &Given) -> Answer<Option<Trigger>> {
    let given: Given = given.iter().filter(|(key, _)| key.is_of_trigger()).cloned().collect();
    let timing = given
        .iter()
        .find_map(|(key, value)| value.as_ref().filter(|_| key.is_timing()).map(|value| (*key, value)));
    if given.is_empty() {
        return Ok(None);
    }
    if job.triggers.len() > 1 && timing.is_none() {
        return Err(Problem::invalid(
            "the job has several triggers; give a whole schedule, which replaces them all",
        ));
    }
    // Of several triggers, what they share is kept, and the first zone.
    let all: Vec<_> = job.triggers.iter().map(Trigger::keys).collect();
    let is_zone = |pair: &&(&str, String)| pair.0 == Key::Zone.name();
    let shared = all
        .iter()
        .take(1)
        .flatten()
        .filter(|pair| !is_zone(pair) && all.iter().all(|keys| keys.contains(pair)));
    let old: Vec<_> = shared.chain(all.iter().flatten().find(is_zone)).cloned().collect();
    let keeps_count = old.iter().any(|(name, _)| *name == Key::Times.name())
        && given.iter().all(|(key, _)| ![Key::Times, Key::OnDemand].contains(key));
    if keeps_count && job.remaining == Some(0) {
        return Err(Problem::invalid(
            "the job has no runs left; give `times` a number, or `null` for no limit",
        ));
    }
    let kept = old.into_iter().filter_map(|(name, text)| {
        let key: Key = name.parse().ok()?;
        let value = job
            .remaining
            .filter(|_| key == Key::Times)
            .map_or_else(|| text.into(), |left| Value::Number(left.into()));
        let is_replaced = given.iter().any(|(other, _)| other.canonical() == key);
        let applies = timing.is_none_or(|(timing, schedule)| {
            key != Key::InitialDelay && key.outlives(&value, timing, schedule)
        });
        (applies && !is_replaced).then_some((key, Some(value)))
    });
    trigger(&kept.chain(given.iter().cloned()).collect()).map(Some)
}
