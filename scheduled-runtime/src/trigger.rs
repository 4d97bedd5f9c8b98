use std::{cell::RefCell, collections::HashMap, fmt, sync::Arc, time::Duration};

use jiff::{Timestamp, tz::TimeZone};
use scheduled_cron::{
    Cron,
    keys::{self, Key, Keys, Timing},
};

use crate::{
    Result,
    time::{self, Nanos},
};

/// The rule that gives a job its times.
///
/// ```
/// use std::time::Duration;
/// use scheduled_runtime::{Trigger, jiff::tz::TimeZone};
///
/// let mornings = Trigger::cron("0 0 9 * * MON-FRI")?.zone(TimeZone::get("Asia/Seoul")?);
/// assert_eq!(mornings.to_string(), "at 09:00 on Monday to Friday (Asia/Seoul)");
///
/// let countdown = Trigger::fixed_rate(Duration::from_secs(2)).initial_delay(Duration::from_secs(1)).times(20);
/// assert_eq!(countdown.to_string(), "every 2s, first after 1s, 20 times");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The call that takes a trigger refuses a zero interval, a duration over 100 years, a time outside
/// 1970 to 2199, an end before the start, and a trigger with no slot to come.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub(crate) rule: Rule,
    /// Apart and shared, since most jobs have none or the same.
    pub(crate) modifiers: Option<Arc<Modifiers>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rule {
    Cron(Cron),
    FixedDelay(Nanos),
    FixedRate(Nanos),
    OnceAt(Nanos),
    /// Once, when the initial delay has passed.
    Once,
    OnDemand,
    Disabled,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Modifiers {
    pub zone: Option<TimeZone>,
    pub initial_delay: Option<Duration>,
    pub times: Option<u32>,
    pub start_at: Option<Timestamp>,
    pub end_at: Option<Timestamp>,
}

impl Trigger {
    /// Fires by a [cron expression](crate::cron), in the scheduler's zone unless given [one](Self::zone).
    /// For a set dialect, convert from [`Cron::parse_as`].
    ///
    /// # Errors
    ///
    /// If the expression is malformed, or means different days in Spring and Quartz.
    pub fn cron(expression: &str) -> Result<Self> {
        Ok(shared_cron(expression)?.into())
    }

    /// Fires at once, and then `delay` after each run ends.
    pub fn fixed_delay(delay: Duration) -> Self {
        Self::new(Rule::FixedDelay(time::length(delay)))
    }

    /// Fires at once, and then every `period`, on a grid that does not drift.
    pub fn fixed_rate(period: Duration) -> Self {
        Self::new(Rule::FixedRate(time::length(period)))
    }

    /// Fires once. A time that has passed is a missed slot, which by default runs at once.
    pub fn once_at(time: Timestamp) -> Self {
        Self::new(Rule::OnceAt(time::nanos(time)))
    }

    /// Fires once, `delay` after the job is added.
    pub fn once_after(delay: Duration) -> Self {
        Self::new(Rule::Once).initial_delay(delay)
    }

    /// Never fires: the job runs only by [`run_now`](crate::Scheduler::run_now).
    pub fn on_demand() -> Self {
        Self::new(Rule::OnDemand)
    }

    /// The zone in which a cron expression is read.
    #[must_use]
    pub fn zone(self, zone: TimeZone) -> Self {
        self.modify(|modifiers| modifiers.zone = Some(zone))
    }

    /// No slot comes sooner than this after the job is added.
    #[must_use]
    pub fn initial_delay(self, delay: Duration) -> Self {
        self.modify(|modifiers| modifiers.initial_delay = Some(delay))
    }

    /// At most this many runs. Skips, retries and runs by hand do not count.
    #[must_use]
    pub fn times(self, times: u32) -> Self {
        self.modify(|modifiers| modifiers.times = Some(times))
    }

    /// No slot comes before this time.
    #[must_use]
    pub fn start_at(self, time: Timestamp) -> Self {
        self.modify(|modifiers| modifiers.start_at = Some(time))
    }

    /// No slot comes after this time.
    #[must_use]
    pub fn end_at(self, time: Timestamp) -> Self {
        self.modify(|modifiers| modifiers.end_at = Some(time))
    }

    /// The trigger as the attribute's keys and their values, such as `[("fixed_rate", "5m")]`.
    pub fn keys(&self) -> Vec<(&'static str, String)> {
        let timing = match &self.rule {
            Rule::Cron(cron) => (Key::Cron, Some(cron.to_string())),
            Rule::FixedDelay(delay) => (Key::FixedDelay, Some(time::in_words(*delay))),
            Rule::FixedRate(period) => (Key::FixedRate, Some(time::in_words(*period))),
            Rule::OnceAt(at) => (Key::OnceAt, Some(time::timestamp(*at).to_string())),
            Rule::Once => (Key::OnceAt, None),
            Rule::OnDemand => return vec![(Key::OnDemand.name(), "true".to_owned())],
            Rule::Disabled => (Key::Cron, Some("-".to_owned())),
        };
        let cron = if let Rule::Cron(cron) = &self.rule { Some(cron) } else { None };
        let modifiers = self.modifiers();
        let all = [
            timing.clone(),
            (Key::Dialect, cron.and_then(|cron| Some(cron.dialect()?.to_string()))),
            (Key::Zone, modifiers.zone.as_ref().filter(|_| timing.0 == Key::Cron).and_then(zone_name)),
            (Key::InitialDelay, modifiers.initial_delay.map(|delay| time::in_words(time::length(delay)))),
            (Key::Times, modifiers.times.filter(|_| self.rule != Rule::Once).map(|times| times.to_string())),
            (Key::StartAt, modifiers.start_at.map(|start| start.to_string())),
            (Key::EndAt, modifiers.end_at.map(|end| end.to_string())),
        ];
        all.into_iter().filter_map(|(key, text)| Some((key.name(), text?))).collect()
    }

    pub(crate) fn new(rule: Rule) -> Self {
        Self { rule, modifiers: None }
    }

    fn modify(mut self, change: impl FnOnce(&mut Modifiers)) -> Self {
        change(Arc::make_mut(self.modifiers.get_or_insert_default()));
        self
    }

    pub(crate) fn modifiers(&self) -> &Modifiers {
        static NONE: Modifiers =
            Modifiers { zone: None, initial_delay: None, times: None, start_at: None, end_at: None };
        self.modifiers.as_deref().unwrap_or(&NONE)
    }

    /// Makes the zone explicit, for showing and for nodes whose own zones differ.
    pub(crate) fn with_default_zone(self, zone: &TimeZone) -> Self {
        match (&self.rule, &self.modifiers().zone) {
            (Rule::Cron(_), None) => self.zone(zone.clone()),
            _ => self,
        }
    }

    pub(crate) fn from_keys(keys: &Keys) -> Result<Self, String> {
        keys.check_trigger()?;
        let rule = match keys.timing.clone() {
            Some(Timing::Cron(cron)) => Rule::Cron(cron),
            Some(Timing::FixedDelay(delay)) => Rule::FixedDelay(time::length(delay)),
            Some(Timing::FixedRate(period)) => Rule::FixedRate(time::length(period)),
            Some(Timing::OnceAt(at)) => Rule::OnceAt(time::nanos(at)),
            Some(Timing::OnDemand) => Rule::OnDemand,
            Some(Timing::Disabled) => Rule::Disabled,
            None => Rule::Once,
        };
        let Keys { initial_delay, times, start_at, end_at, .. } = *keys;
        let modifiers = Modifiers { zone: keys.zone.clone(), initial_delay, times, start_at, end_at };
        Ok(Self { rule, modifiers: (modifiers != Modifiers::default()).then(|| Arc::new(modifiers)) })
    }

    /// Holds a trigger built in code to the limits that keys have.
    pub(crate) fn check(&self) -> Result<(), String> {
        let blame = |key: Key| move |problem| format!("{key}: {problem}");
        let interval =
            |length, key| keys::check_interval(time::duration(length)).map(drop).map_err(blame(key));
        match self.rule {
            Rule::FixedDelay(delay) => interval(delay, Key::FixedDelay)?,
            Rule::FixedRate(period) => interval(period, Key::FixedRate)?,
            Rule::OnceAt(at) => {
                keys::check_time(time::timestamp(at)).map(drop).map_err(blame(Key::OnceAt))?
            }
            _ => {}
        }
        let Some(modifiers) = &self.modifiers else { return Ok(()) };
        modifiers.initial_delay.map(keys::check_length).transpose().map_err(blame(Key::InitialDelay))?;
        modifiers.times.map(keys::nonzero).transpose().map_err(blame(Key::Times))?;
        modifiers.start_at.map(keys::check_time).transpose().map_err(blame(Key::StartAt))?;
        Keys::check_bounds(modifiers.start_at, modifiers.end_at).map_err(blame(Key::EndAt))
    }
}

/// Jobs with one expression share its parsed form.
fn shared_cron(expression: &str) -> Result<Cron> {
    const MOST_KEPT: usize = 512;
    thread_local!(static RECENT: RefCell<HashMap<Box<str>, Cron>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        if let Some(cron) = recent.get(expression) {
            return Ok(cron.clone());
        }
        let cron: Cron = expression.parse()?;
        if recent.len() == MOST_KEPT {
            recent.clear();
        }
        recent.insert(expression.into(), cron.clone());
        Ok(cron)
    })
}

impl From<Cron> for Trigger {
    fn from(cron: Cron) -> Self {
        Self::new(Rule::Cron(cron))
    }
}

/// The trigger in words.
impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modifiers = self.modifiers();
        let delay = modifiers.initial_delay.map(|delay| time::in_words(time::length(delay)));
        match &self.rule {
            Rule::Cron(cron) => {
                f.write_str(&cron.describe())?;
                if let Some(name) = modifiers.zone.as_ref().and_then(zone_name) {
                    write!(f, " ({name})")?;
                }
            }
            Rule::FixedDelay(delay) => write!(f, "{} after each run", time::in_words(*delay))?,
            Rule::FixedRate(period) => write!(f, "every {}", time::in_words(*period))?,
            Rule::OnceAt(at) => write!(f, "once at {}", time::timestamp(*at))?,
            Rule::Once => f.write_str("once")?,
            Rule::OnDemand => return f.write_str("on demand"),
            Rule::Disabled => return f.write_str("disabled"),
        }
        match (delay, &self.rule) {
            (Some(delay), Rule::Once) => write!(f, " after {delay}")?,
            (Some(delay), _) => write!(f, ", first after {delay}")?,
            (None, _) => {}
        }
        if let Some(times) = modifiers.times {
            write!(f, ", {times} time{}", if times == 1 { "" } else { "s" })?;
        }
        if let Some(start) = modifiers.start_at {
            write!(f, ", from {start}")?;
        }
        modifiers.end_at.map_or(Ok(()), |end| write!(f, ", until {end}"))
    }
}

/// The name that the `zone` key would take, if the zone has one.
pub(crate) fn zone_name(zone: &TimeZone) -> Option<String> {
    let offset = || {
        Some(
            jiff::Timestamp::UNIX_EPOCH
                .to_zoned_datetime(TimeZone::fixed(zone.to_fixed_offset().ok()?))
                .strftime("%:z")
                .to_string(),
        )
    };
    zone.iana_name().map(str::to_owned).or_else(offset)
}
