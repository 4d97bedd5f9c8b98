//! The keys of one trigger and its job, checked alone and against each other.

use std::time::Duration;

use jiff::{
    Timestamp,
    tz::{TimeZone, TimeZoneDatabase},
};

use super::{Key, Misfire, Value, check_id, check_interval, check_time, nonzero, zone};
use crate::Cron;

/// A run notes in one bit each the triggers that it counts against.
pub const MAX_TRIGGERS: usize = 32;

/// What is wrong, and the key to point at.
#[derive(Debug)]
pub struct KeyError {
    pub key: Key,
    /// The key is in its place, and its value is wrong.
    pub in_value: bool,
    pub message: String,
}

/// When a trigger fires.
#[derive(Clone, Debug, PartialEq)]
pub enum Timing {
    Cron(Cron),
    FixedDelay(Duration),
    FixedRate(Duration),
    OnceAt(Timestamp),
    OnDemand,
    /// `cron = "-"`
    Disabled,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    pub timing: Option<Timing>,
    pub zone: Option<TimeZone>,
    pub initial_delay: Option<Duration>,
    pub times: Option<u32>,
    pub start_at: Option<Timestamp>,
    pub end_at: Option<Timestamp>,
    pub overlap: Option<bool>,
    pub max_concurrent: Option<u32>,
    pub pool: Option<String>,
    pub misfire: Option<Misfire>,
    pub jitter: Option<Duration>,
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
    pub retry_backoff: Option<Duration>,
    pub local: Option<bool>,
    pub recover: Option<bool>,
}

impl Keys {
    /// Of two keys that clash, the error points at the later one.
    pub fn read(given: &[(Key, Value)], zones: &TimeZoneDatabase) -> Result<Self, KeyError> {
        let mut keys = Self::default();
        let find = |wanted: Key| given.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value);
        let blame =
            |key: Key| move |problem| KeyError { key, in_value: true, message: format!("{key}: {problem}") };
        let dialect = find(Key::Dialect).map(|name| name.text()?.parse().map_err(|error| format!("{error}")));
        let dialect = dialect.transpose().map_err(blame(Key::Dialect))?;

        // `on_demand = false` says nothing, so it clashes with nothing.
        let given: Vec<_> =
            given.iter().filter(|(key, value)| *key != Key::OnDemand || value.flag() != Ok(false)).collect();
        for (index, &&(key, ref value)) in given.iter().enumerate() {
            if let Some(message) = given[..index].iter().find_map(|(earlier, _)| clash(*earlier, key)) {
                return Err(KeyError { key, in_value: false, message });
            }
            keys.set(key, value, dialect, zones).map_err(blame(key))?;
        }
        if let Some(timing) = &keys.timing {
            for (key, _) in given {
                if let Some(message) = misplaced(*key, timing) {
                    return Err(KeyError { key: *key, in_value: false, message });
                }
            }
        }
        Self::check_bounds(keys.start_at, keys.end_at).map_err(blame(Key::EndAt))?;
        Ok(keys)
    }

    fn set(
        &mut self,
        key: Key,
        value: &Value,
        dialect: Option<crate::Dialect>,
        zones: &TimeZoneDatabase,
    ) -> Result<(), String> {
        let length = || if key == key.canonical() { value.duration() } else { value.millis() };
        match key {
            Key::Cron => self.timing = Some(Timing::cron(value.text()?, dialect)?),
            Key::FixedDelay | Key::FixedDelayMs => {
                self.timing = Some(Timing::FixedDelay(check_interval(length()?)?))
            }
            Key::FixedRate | Key::FixedRateMs => {
                self.timing = Some(Timing::FixedRate(check_interval(length()?)?))
            }
            Key::OnceAt => self.timing = Some(Timing::OnceAt(check_time(value.time()?)?)),
            Key::OnDemand => self.timing = value.flag()?.then_some(Timing::OnDemand),
            Key::Zone => self.zone = Some(zone(value.text()?, zones)?),
            Key::Dialect => {}
            Key::InitialDelay | Key::InitialDelayMs => self.initial_delay = Some(length()?),
            Key::Times => self.times = Some(nonzero(value.number()?)?),
            Key::StartAt => self.start_at = Some(check_time(value.time()?)?),
            Key::EndAt => self.end_at = Some(value.time()?),
            Key::Async => self.overlap = Some(value.flag()?),
            Key::MaxConcurrent => self.max_concurrent = Some(nonzero(value.number()?)?),
            Key::Pool => {
                check_id(value.text()?)?;
                self.pool = Some(value.text()?.to_owned());
            }
            Key::Misfire => self.misfire = Some(value.text()?.parse()?),
            Key::Jitter => self.jitter = Some(length()?),
            Key::Timeout => self.timeout = Some(check_interval(length()?)?),
            Key::Retries => self.retries = Some(value.number()?),
            Key::RetryBackoff => self.retry_backoff = Some(check_interval(length()?)?),
            Key::Local => self.local = Some(value.flag()?),
            Key::Recover => self.recover = Some(value.flag()?),
        }
        Ok(())
    }

    pub fn check_bounds(start: Option<Timestamp>, end: Option<Timestamp>) -> Result<(), String> {
        match (start, end) {
            (Some(start), Some(end)) if end < start => {
                Err(format!("the end, {end}, is before the start, {start}; swap or correct them"))
            }
            _ => Ok(()),
        }
    }

    /// Checks what holds for a whole job, once all its sources are merged.
    pub fn check_job(&self) -> Result<(), KeyError> {
        if self.max_concurrent.is_some() && self.overlap.is_none() {
            let message = "`max_concurrent` limits overlapping runs, and there are none without `async`; add `async` or drop it";
            return Err(KeyError { key: Key::MaxConcurrent, in_value: false, message: message.to_owned() });
        }
        Ok(())
    }

    /// Checks that the keys make a trigger: `initial_delay` alone is one, `times` alone is not.
    pub fn check_trigger(&self) -> Result<(), String> {
        match (&self.timing, self.initial_delay) {
            (None, None) => Err(format!(
                "the job has no schedule; add {}, {}, {} or `on_demand`",
                Key::Cron.usage(),
                Key::FixedDelayMs.usage(),
                Key::FixedRate.usage()
            )),
            (None, Some(_)) if self.times > Some(1) || self.zone.is_some() => {
                Err("`initial_delay` alone makes one run; add `cron`, `fixed_delay` or `fixed_rate` for more"
                    .to_owned())
            }
            _ => Ok(()),
        }
    }
}

impl Timing {
    pub fn cron(text: &str, dialect: Option<crate::Dialect>) -> Result<Self, String> {
        match text.trim() {
            "-" => Ok(Self::Disabled),
            "" => Err("the expression is empty; write one, or `-` to disable the job".to_owned()),
            _ => {
                let cron = Cron::read(text, dialect).map_err(|error| error.0)?;
                Self::check_fires(&cron)?;
                Ok(Self::Cron(cron))
            }
        }
    }

    pub fn check_fires(cron: &Cron) -> Result<(), String> {
        if cron.never_fires() {
            return Err(format!(
                "`{cron}` never fires, since the calendar has no such date ({}); change the day or the month",
                cron.describe()
            ));
        }
        Ok(())
    }
}

fn clash(earlier: Key, key: Key) -> Option<String> {
    if earlier == key {
        Some(format!("{key} is given twice; keep one"))
    } else if earlier.canonical() == key.canonical() {
        Some(format!("{key} and {earlier} are two spellings of one key; keep one"))
    } else if earlier.is_timing() && key.is_timing() {
        Some(format!("{key} and {earlier} are two schedules; keep one, or give each its own `#[scheduled]`"))
    } else {
        None
    }
}

fn misplaced(key: Key, timing: &Timing) -> Option<String> {
    match (key, timing) {
        (_, Timing::Cron(_) | Timing::Disabled) => None,
        (Key::Zone | Key::Dialect, _) => Some(format!("{key} applies only to `cron`; drop it")),
        (_, Timing::OnDemand) if key.is_of_trigger() && !key.is_timing() => {
            Some(format!("{key} needs a schedule and `on_demand` has none; drop one of them"))
        }
        _ => None,
    }
}
