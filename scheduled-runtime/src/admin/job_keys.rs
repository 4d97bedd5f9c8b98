//! From the attribute's keys, as JSON or a form gives them, to a job or an update.

use scheduled_cron::keys::{Key, Keys, Value, carried_over};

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

/// Lays the given keys over the job's trigger, if any is a trigger's. A count goes on from where it
/// stands, and a new schedule does not wait for the old initial delay.
pub(super) fn patch_trigger(mut update: Update, job: &JobStatus, given: &Given) -> Answer<Update> {
    let given: Given = given.iter().filter(|(key, _)| key.is_of_trigger()).cloned().collect();
    if given.is_empty() {
        return Ok(update);
    }
    let is_new = given.iter().any(|(key, value)| key.is_timing() && value.is_some());
    if job.triggers.len() > 1 && !is_new {
        return Err(Problem::invalid(
            "the job has several triggers; give a whole schedule, which replaces them all",
        ));
    }
    let pairs = |trigger: &Trigger| -> Vec<(Key, Value)> {
        let pairs =
            trigger.keys().into_iter().filter_map(|(name, text)| Some((name.parse().ok()?, text.into())));
        pairs.filter(|(key, _)| !(is_new && *key == Key::InitialDelay)).collect()
    };
    let old: Vec<_> = job.triggers.iter().map(pairs).collect();
    let new: Vec<_> = given.iter().map(|(key, value)| (*key, value.as_ref())).collect();
    let kept = carried_over(&old, |(key, value)| (*key, value), &new).map_err(Problem::invalid)?;
    update.changes.keeps_count = kept.iter().any(|(key, _)| *key == Key::Times);
    let kept = kept.into_iter().map(|(key, value)| (*key, Some(value.clone())));
    Ok(update.trigger(trigger(&kept.chain(given).collect())?))
}
