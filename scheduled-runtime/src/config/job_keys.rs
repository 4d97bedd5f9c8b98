//! A declared job's keys, with the settings laid over its attributes.

use std::sync::Arc;

use scheduled_cron::keys::{Key, KeyError, Keys, Timing, Value, carried_over, quoted};

use super::{Entry, Layer, Sources};
use crate::{Error, Result, Trigger, options::Options, trigger::Rule};

#[derive(Clone)]
struct Given {
    key: Key,
    value: Value,
    place: Arc<str>,
    /// Still to be expanded. That waits, so that an overridden placeholder need not be set.
    may_hold_placeholder: bool,
}

pub(crate) struct JobKeys {
    name: &'static str,
    triggers: Vec<Vec<Given>>,
    of_job: Vec<Given>,
    enabled: bool,
}

impl JobKeys {
    pub fn declared(
        name: &'static str,
        place: &str,
        attributes: impl Iterator<Item = impl Iterator<Item = (Key, Value)>>,
    ) -> Self {
        let place: Arc<str> = place.into();
        let mut keys = Self { name, triggers: Vec::new(), of_job: Vec::new(), enabled: true };
        for attribute in attributes {
            let given = attribute.map(|(key, value)| Given {
                key,
                value,
                place: Arc::clone(&place),
                may_hold_placeholder: true,
            });
            let (of_trigger, of_job): (Vec<_>, Vec<_>) = given.partition(|given| given.key.is_of_trigger());
            keys.triggers.push(of_trigger);
            replace(&mut keys.of_job, of_job);
        }
        keys
    }

    pub(super) fn name(&self) -> &'static str {
        self.name
    }

    /// A new schedule replaces all the triggers, and keeps those of their other keys that they all
    /// share and that still apply, such as the zone.
    pub(super) fn lay_over(&mut self, entries: &[(&str, &Entry)], sources: &Sources) -> Result<()> {
        let mut layer: Vec<Given> = Vec::new();
        for &(name, entry) in entries.iter().filter(|(name, _)| !name.is_empty()) {
            let blame = |problem: String| entry.blame(format!("job {}: {problem}", quoted(self.name)));
            let value = if entry.layer == Layer::File {
                sources.expand(&entry.value).map_err(blame)?
            } else {
                entry.value.clone()
            };
            if name == "enabled" {
                self.enabled = value.flag().map_err(|problem| blame(format!("`enabled`: {problem}")))?;
                continue;
            }
            let key = name.parse().map_err(|_| blame(Key::explain_unknown(name, &["enabled"])))?;
            layer.retain(|earlier| earlier.key != key);
            if key != Key::OnDemand || value.flag() != Ok(false) {
                layer.push(Given {
                    key,
                    value,
                    place: Arc::clone(&entry.place),
                    may_hold_placeholder: false,
                });
            }
        }
        let (of_trigger, of_job): (Vec<_>, Vec<_>) =
            layer.into_iter().partition(|given| given.key.is_of_trigger());
        replace(&mut self.of_job, of_job);
        if let Some(timing) = of_trigger.iter().find(|given| given.key.is_timing()) {
            let given: Vec<_> = of_trigger.iter().map(|given| (given.key, Some(&given.value))).collect();
            let kept =
                carried_over(&self.triggers, |old| (old.key, &old.value), &given).map_err(|message| {
                    self.blame(&of_trigger, &KeyError { key: timing.key, in_value: false, message })
                })?;
            self.triggers = vec![kept.into_iter().cloned().collect()];
        }
        let is_cron = |keys: &[Given]| keys.iter().any(|given| given.key == Key::Cron);
        let has_cron = self.triggers.iter().any(|keys| is_cron(keys));
        for keys in &mut self.triggers {
            // Where a job has both cron and intervals, a zone is meant for the cron.
            let spared = has_cron && !is_cron(keys);
            replace(
                keys,
                of_trigger
                    .iter()
                    .filter(|given| !(spared && matches!(given.key, Key::Zone | Key::Dialect)))
                    .cloned()
                    .collect(),
            );
        }
        Ok(())
    }

    /// Gives at least one trigger.
    pub fn read(&self, sources: &Sources) -> Result<(Vec<Trigger>, Options)> {
        let of_job = self.read_keys(&self.of_job, sources)?;
        of_job.check_job().map_err(|error| self.blame(&self.of_job, &error))?;
        let options = Options::default().with(&of_job).map_err(Error::config)?;
        if !self.enabled {
            return Ok((vec![Trigger::new(Rule::Disabled)], options));
        }
        let trigger = |given: &Vec<Given>| {
            let keys = self.read_keys(given, sources)?;
            if keys.timing == Some(Timing::Disabled) {
                return Ok(Trigger::new(Rule::Disabled));
            }
            let key = given.last().map_or(Key::Cron, |last| last.key);
            Trigger::from_keys(&keys)
                .map_err(|message| self.blame(given, &KeyError { key, in_value: false, message }))
        };
        Ok((self.triggers.iter().map(trigger).collect::<Result<_>>()?, options))
    }

    fn read_keys(&self, given: &[Given], sources: &Sources) -> Result<Keys> {
        let mut values = Vec::new();
        for &Given { key, ref value, may_hold_placeholder, .. } in given {
            let expanded = if may_hold_placeholder { sources.expand(value) } else { Ok(value.clone()) };
            let value = expanded.map_err(|problem| {
                self.blame(given, &KeyError { key, in_value: true, message: format!("{key}: {problem}") })
            })?;
            // An empty value takes a key away again.
            if key.is_timing() || value.text() != Ok("") {
                values.push((key, value));
            }
        }
        Keys::read(&values, jiff::tz::db()).map_err(|error| self.blame(given, &error))
    }

    fn blame(&self, given: &[Given], error: &KeyError) -> Error {
        let given = given.iter().rfind(|given| given.key == error.key);
        let place = given.map_or("the settings", |given| &given.place);
        let from = given.filter(|given| {
            given.may_hold_placeholder && given.value.text().is_ok_and(scheduled_cron::keys::has_placeholder)
        });
        let from = from.map(|given| format!(" (from {})", given.value)).unwrap_or_default();
        Error::config(format!("{place}: job {}{from}: {}", quoted(self.name), error.message))
    }
}

fn replace(keys: &mut Vec<Given>, stronger: Vec<Given>) {
    keys.retain(|old| stronger.iter().all(|new| new.key.canonical() != old.key.canonical()));
    keys.extend(stronger);
}
