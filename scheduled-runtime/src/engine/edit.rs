//! Adding, changing and removing jobs.

use std::{
    collections::{HashSet, VecDeque, btree_map},
    sync::Arc,
};

use scheduled_cron::keys::{Keys, did_you_mean, quoted};
use smol_str::SmolStr;

use super::{Agenda, Engine, Entry, Event, JobKey, LaneId, Rules, Runnable, Stop};
use crate::{
    Error, ErrorKind, Result, Skip, Trigger,
    data::Data,
    options::Options,
    time::{Nanos, Now, Wake},
    trigger::Modifiers,
};

/// A job whose keys have been checked.
#[derive(Clone)]
pub(crate) struct NewJob<H> {
    pub id: SmolStr,
    pub handler: H,
    pub trigger: Trigger,
    pub more_triggers: Vec<Trigger>,
    pub options: Options,
    pub data: Option<Data>,
    pub declared: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Edit {
    Pause,
    Resume,
    Reschedule(Trigger),
    SetData(Option<Data>),
    /// A run by hand, for this slot or for now.
    Run(Option<Nanos>),
    Cancel,
    Remove,
    Update(Box<Changes>),
}

/// Several changes that are made together or not at all.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub trigger: Option<Trigger>,
    /// The trigger's `times` is to be the runs that are left when the change is made.
    pub keeps_count: bool,
    /// None that would move the job to another lane.
    pub keys: Keys,
    pub data: Option<Option<Data>>,
    pub paused: Option<bool>,
}

/// What an edit means for the job's runs in progress.
#[derive(Clone, Copy, Default)]
pub(crate) struct Impact {
    pub supersedes: bool,
    pub sets_data: bool,
    pub cancels: bool,
    pub pauses: bool,
}

impl Edit {
    /// Applies all but the removal itself, or changes nothing.
    pub fn apply(
        self,
        agenda: &mut Agenda,
        data: &mut Option<Data>,
        now: Now,
        rules: &Rules,
        skips: &mut Vec<Skip>,
    ) -> Result<Impact> {
        let mut impact = Impact::default();
        match self {
            Self::Pause => (agenda.paused, impact.pauses) = (true, true),
            Self::Resume => agenda.resume(now, rules, skips),
            Self::Reschedule(trigger) => {
                let new = Agenda::new(
                    agenda.id.clone(),
                    Arc::clone(&agenda.options),
                    trigger,
                    Vec::new(),
                    now,
                    rules,
                );
                new.require_slot()?;
                agenda.adopt(new, skips);
                impact.supersedes = true;
            }
            Self::SetData(new) => (*data, impact.sets_data) = (new, true),
            Self::Run(slot) => agenda.request(slot.unwrap_or(now.wall), now)?,
            Self::Cancel => {
                agenda.withdraw_all(now, skips);
                impact.cancels = true;
            }
            Self::Remove => {
                agenda.withdraw_all(now, skips);
                impact = Impact::REPLACED;
            }
            Self::Update(mut changes) => {
                if let Some(left) = agenda.remaining().filter(|_| changes.keeps_count) {
                    if left == 0 {
                        let problem =
                            "it has no runs left; give `times` a new number, or take it away for no limit";
                        return Err(Error::of_job(ErrorKind::InvalidSchedule, &agenda.id, problem));
                    }
                    changes.trigger = changes.trigger.map(|trigger| trigger.times(left));
                }
                let options = agenda
                    .options
                    .with(&changes.keys)
                    .map_err(|problem| Error::of_job(ErrorKind::InvalidJob, &agenda.id, problem))?;
                let old = agenda
                    .cursors()
                    .last()
                    .filter(|_| changes.trigger.is_some() && agenda.cursors().count() == 1)
                    .cloned();
                // Of these only the first can fail.
                let pause = changes.paused.map(|paused| if paused { Self::Pause } else { Self::Resume });
                for edit in [changes.trigger.map(Self::Reschedule), changes.data.map(Self::SetData), pause]
                    .into_iter()
                    .flatten()
                {
                    impact |= edit.apply(agenda, data, now, rules, skips)?;
                }
                agenda.options = Arc::new(options);
                if let Some(old) = old {
                    agenda.first.keep_place(&old, now);
                    agenda.release_delays(now);
                }
            }
        }
        Ok(impact)
    }
}

impl Impact {
    pub const REPLACED: Self = Self { supersedes: true, sets_data: true, cancels: false, pauses: false };
}

/// Recent options and modifiers, so that jobs which are alike point to one copy.
#[derive(Default)]
pub(super) struct Shared {
    options: VecDeque<Arc<Options>>,
    modifiers: VecDeque<Arc<Modifiers>>,
}

fn share<T: PartialEq>(recent: &mut VecDeque<Arc<T>>, value: &T, own: impl FnOnce() -> Arc<T>) -> Arc<T> {
    const MOST_KEPT: usize = 16;
    if let Some(found) = recent.iter().find(|kept| ***kept == *value) {
        return Arc::clone(found);
    }
    recent.truncate(MOST_KEPT - 1);
    recent.push_front(own());
    Arc::clone(&recent[0])
}

impl<H: Runnable> Engine<H> {
    pub fn contains(&self, id: &str) -> bool {
        self.find(id).is_some()
    }

    pub fn lane_for(&self, options: &Options, handler: &H) -> Result<LaneId, String> {
        let named = || self.lanes().skip(3);
        match &options.pool {
            Some(pool) => named().find(|(_, name, _)| *name == pool).map(|(lane, ..)| lane).ok_or_else(|| {
                let names: Vec<_> = named().map(|(_, name, _)| name).collect();
                let offer = if names.is_empty() { String::new() } else { format!(" ({})", did_you_mean(pool, &names)) };
                format!("there is no pool {}{offer}; declare it under `[pools]` in the settings, or with `.pool(name, size)`", quoted(pool))
            }),
            None if !options.overlap => Ok(LaneId::SHARED),
            None if handler.is_async_fn() => Ok(LaneId::TOKIO_TASKS),
            None => Ok(LaneId::TASK_THREADS),
        }
    }

    /// Checks a job against this engine and this moment. The caller keeps the job, and so decides
    /// where its closure is dropped.
    fn prepare(&mut self, job: &NewJob<H>, now: Now) -> Result<Entry<H>> {
        if self.is_stopping() {
            return Err(Error::shut_down());
        }
        let lane = self
            .lane_for(&job.options, &job.handler)
            .map_err(|problem| Error::of_job(ErrorKind::InvalidJob, &job.id, problem))?;
        let options = share(&mut self.shared.options, &job.options, || Arc::new(job.options.clone()));
        let modifiers = job
            .trigger
            .modifiers
            .as_ref()
            .map(|own| share(&mut self.shared.modifiers, own, || Arc::clone(own)));
        let trigger = Trigger { rule: job.trigger.rule.clone(), modifiers };
        let agenda =
            Agenda::new(job.id.clone(), options, trigger, job.more_triggers.clone(), now, &self.rules);
        if !job.declared {
            agenda.require_slot()?;
        }
        Ok(Entry {
            agenda,
            handler: job.handler.clone(),
            data: job.data.clone(),
            lane,
            declared: job.declared,
            removed: false,
        })
    }

    /// Adds a job, or overwrites the one with its id if `replace` allows that.
    pub fn put(&mut self, job: &NewJob<H>, replace: bool, now: Now) -> Result<()> {
        let entry = self.prepare(job, now)?;
        self.insert(entry, replace, now)
    }

    /// Finds what would make [`add_all`](Self::add_all) fail.
    pub fn check_all(&mut self, jobs: &[NewJob<H>], now: Now) -> Result<()> {
        let mut ids = HashSet::with_capacity(jobs.len());
        for job in jobs {
            if self.contains(&job.id) || !ids.insert(&job.id) {
                return Err(Error::duplicate_job(&job.id));
            }
            self.prepare(job, now)?;
        }
        Ok(())
    }

    pub fn add_all(&mut self, jobs: &[NewJob<H>], now: Now) -> Result<()> {
        self.check_all(jobs, now)?;
        jobs.iter().try_for_each(|job| self.put(job, false, now))
    }

    fn insert(&mut self, new: Entry<H>, replace: bool, now: Now) -> Result<()> {
        let key = match self.ids.entry(new.agenda.id.clone()) {
            btree_map::Entry::Occupied(taken) => *taken.get(),
            btree_map::Entry::Vacant(free) => {
                let (lane, wake) = (new.lane, new.wake(&self.rules));
                let key = *free.insert(self.jobs.insert(new) as JobKey);
                self.lanes[lane.index()].rearm(key, Wake::NEVER, wake, &mut self.links);
                return Ok(());
            }
        };
        if !replace && !self.jobs[key as usize].removed {
            return Err(Error::duplicate_job(&new.agenda.id));
        }
        self.affect_runs(key, Impact::REPLACED);
        let old_handler = self.change(key, now, |entry, _, skips| {
            entry.agenda.replace(new.agenda, std::mem::take(&mut entry.removed), skips);
            (entry.data, entry.lane, entry.declared) = (new.data, new.lane, new.declared);
            std::mem::replace(&mut entry.handler, new.handler)
        });
        self.events.push(Event::Discarded(old_handler));
        Ok(())
    }

    pub fn edit(&mut self, id: &str, edit: Edit, now: Now) -> Result<()> {
        if self.is_stopping() {
            return Err(Error::shut_down());
        }
        let key = self.find(id).ok_or_else(|| Error::unknown_job(id))?;
        let (impact, is_running) = self.change(key, now, |entry, rules, skips| {
            entry.removed = matches!(edit, Edit::Remove);
            let impact = edit.apply(&mut entry.agenda, &mut entry.data, now, rules, skips)?;
            Ok::<_, Error>((impact, entry.agenda.running > 0))
        })?;
        if is_running {
            self.affect_runs(key, impact);
        }
        Ok(())
    }

    fn affect_runs(&mut self, job: JobKey, impact: Impact) {
        for (_, running) in self.running.iter_mut().filter(|(_, running)| running.job() == Some(job)) {
            running.superseded |= impact.supersedes;
            running.data_edited |= impact.sets_data;
            if (impact.supersedes || impact.pauses) && !running.run.attempt.manual {
                running.run.revoke();
            }
            if impact.cancels {
                running.run.tell(Stop::Cancel);
            }
        }
    }
}

impl std::ops::BitOrAssign for Impact {
    fn bitor_assign(&mut self, other: Self) {
        self.supersedes |= other.supersedes;
        self.sets_data |= other.sets_data;
        self.cancels |= other.cancels;
        self.pauses |= other.pauses;
    }
}
