//! A stored job in memory, between reading its row and writing it back.

use std::sync::Arc;

use scheduled_cron::keys::quoted;
use smol_str::SmolStr;

use super::{
    Member,
    format::{self, Lease, Spec, State},
};
use crate::{
    Error, ErrorKind, JobStatus, Result, Skip, Trigger,
    data::Data,
    engine::{AFTER_RUN, Agenda, Cursor, Edit, Impact, NewJob, Rare, Runnable, Snapshot},
    handler::Handler,
    options::Options,
    sql::SqlRow,
    time::{self, Clock, NEVER, Nanos, Now},
    trigger::{Rule, zone_name},
};

/// What [`JobRow::read`] takes, but for the data at the end.
pub(super) const COLUMNS: &str = "id, handler, pool, standing, spec, state, declaration";

/// The `standing` column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Sound = 0,
    Failing = 1,
    /// The row stays until its runs end, so that a new job with its id cannot overlap them.
    Removed = 2,
}

pub(super) struct JobRow {
    pub agenda: Agenda,
    pub leases: Vec<Lease>,
    pub handler: String,
    pub pool: String,
    pub spec: String,
    /// The spec that the latest node to start declared, for a declared job.
    pub declaration: Option<String>,
    pub data: Option<Data>,
    pub removed: bool,
    /// The spec, the data or the like has changed, and not just the state.
    pub is_redefined: bool,
}

pub(super) fn pool_of(options: &Options) -> &str {
    options.pool.as_deref().unwrap_or(if options.overlap { "async" } else { "default" })
}

/// Pins the zone, since nodes' own zones may differ.
pub(super) fn portable(trigger: Trigger, id: &str, member: &Member) -> Result<Trigger> {
    match &trigger.modifiers().zone {
        Some(zone) if zone_name(zone).is_none() => Err(Error::of_job(
            ErrorKind::InvalidSchedule,
            id,
            "a zone with no name cannot be stored; use `TimeZone::get` or a fixed offset",
        )),
        None if zone_name(&member.rules.zone).is_some() => Ok(trigger.with_default_zone(&member.rules.zone)),
        _ => Ok(trigger),
    }
}

impl JobRow {
    pub fn new(job: &NewJob<Handler>, now: Nanos, member: &Member) -> Result<Self> {
        let handler = job.handler.name().unwrap_or_default();
        let trigger = portable(job.trigger.clone(), &job.id, member)?;
        let more = job
            .more_triggers
            .iter()
            .map(|trigger| portable(trigger.clone(), &job.id, member))
            .collect::<Result<_>>()?;
        let agenda = Agenda::new(
            job.id.clone(),
            Arc::new(job.options.clone()),
            trigger,
            more,
            Now::at(now),
            &member.rules,
        );
        if !job.declared {
            agenda.require_slot()?;
        }
        let spec = Spec::write(
            agenda.cursors().map(|cursor| &cursor.trigger),
            &job.options,
            &member.base_options(handler, job.declared),
        );
        Ok(Self {
            agenda,
            leases: Vec::new(),
            handler: handler.to_owned(),
            pool: pool_of(&job.options).to_owned(),
            declaration: job.declared.then(|| spec.clone()),
            spec,
            data: job.data.clone(),
            removed: false,
            is_redefined: true,
        })
    }

    pub fn read(row: &SqlRow, member: &Member) -> Result<Self> {
        let id = SmolStr::from(row.key(0)?);
        let unreadable = |problem: String| {
            Error::new(
                ErrorKind::Store,
                format!(
                    "this node cannot read the stored job {}: {problem}; replace or remove the job",
                    quoted(&id)
                ),
            )
        };
        let (handler, spec, declaration) = (row.key(1)?, row.text(4)?, row.optional_text(6)?);
        let (triggers, options) =
            member.read_spec(spec, &handler, declaration.is_some()).map_err(unreadable)?;
        let state: State = row.json(5).map_err(|error| unreadable(error.to_string()))?;
        let mut cursors = triggers.into_iter().zip(state.next).map(|(trigger, (next, started))| Cursor {
            trigger,
            next,
            clock: Clock::Wall,
            started,
        });
        let first = cursors.next().ok_or_else(|| unreadable("it has no trigger".to_owned()))?;
        let rare = Rare {
            more_cursors: cursors.collect(),
            waiting: state.waiting.into_iter().map(Into::into).collect(),
            failures: state.failures,
            skips: state.skips,
            last_trouble: state.last_trouble.map(|(name, chain)| format::outcome(&name, chain)),
        };
        // A node that lacks the handler does not know which pool that gives the job.
        let is_known = declaration.is_some() || member.handlers.contains_key(handler.as_str());
        Ok(Self {
            pool: if is_known { pool_of(&options).to_owned() } else { row.key(2)? },
            agenda: Agenda {
                id,
                options,
                first,
                rare: Some(Box::new(rare)),
                runs: state.runs,
                last_finished: state.last_finished,
                running: state.leases.len() as u32,
                paused: state.paused,
            },
            leases: state.leases,
            handler,
            spec: spec.to_owned(),
            declaration: declaration.map(str::to_owned),
            data: row.optional_text(7)?.map(|json| Data(Arc::new(json.to_owned()))),
            removed: row.int(3)? == Standing::Removed as i64,
            is_redefined: false,
        })
    }

    pub fn state(&self) -> String {
        let agenda = &self.agenda;
        let chain = |outcome: &crate::Outcome| {
            outcome.failure().map(|failure| failure.chain().to_vec()).unwrap_or_default()
        };
        crate::sql::to_json(&State {
            next: agenda.cursors().map(|cursor| (cursor.next, cursor.started)).collect(),
            paused: agenda.paused,
            runs: agenda.runs,
            failures: agenda.rare.as_ref().map_or(0, |rare| rare.failures),
            skips: agenda.rare.as_ref().map_or(0, |rare| rare.skips),
            last_finished: agenda.last_finished,
            last_trouble: agenda.last_trouble().map(|outcome| (outcome.as_str().to_owned(), chain(outcome))),
            waiting: agenda.waiting().iter().map(|&attempt| attempt.into()).collect(),
            leases: self.leases.clone(),
        })
    }

    pub fn standing(&self) -> Standing {
        match (self.removed, self.agenda.last_trouble()) {
            (true, _) => Standing::Removed,
            (false, Some(_)) => Standing::Failing,
            (false, None) => Standing::Sound,
        }
    }

    /// When some node must next look at the row: for a run, an expired lease, or its own expiry.
    /// `None` if the row is to be deleted.
    pub fn due_at(&self, now: Nanos, member: &Member) -> Option<Nanos> {
        let first_expiry = self.leases.iter().map(|lease| lease.until).min();
        if self.removed {
            return first_expiry;
        }
        if self.declaration.is_none() && self.agenda.is_over() {
            let kept_until =
                self.agenda.last_trouble().map(|_| self.agenda.last_finished + member.history_max_age);
            return kept_until.filter(|until| *until > now);
        }
        let wake = self.agenda.wake(&member.rules);
        Some(wake.wall.min(wake.monotonic).min(first_expiry.unwrap_or(NEVER)))
    }

    pub fn edit(&mut self, edit: Edit, now: Nanos, member: &Member, skips: &mut Vec<Skip>) -> Result<()> {
        let edit = match edit {
            Edit::Reschedule(trigger) => Edit::Reschedule(portable(trigger, &self.agenda.id, member)?),
            Edit::Update(mut changes) => {
                changes.trigger =
                    changes.trigger.map(|trigger| portable(trigger, &self.agenda.id, member)).transpose()?;
                Edit::Update(changes)
            }
            other => other,
        };
        self.removed = matches!(edit, Edit::Remove);
        let given = if let Edit::Update(changes) = &edit { changes.keys.clone() } else { Default::default() };
        let impact = edit.apply(&mut self.agenda, &mut self.data, Now::at(now), &member.rules, skips)?;
        if impact.supersedes || given != Default::default() {
            let triggers = self.agenda.cursors().map(|cursor| &cursor.trigger);
            (self.spec, self.is_redefined) =
                (Spec::edit(&self.spec, triggers, &self.agenda.options, &given), true);
        }
        self.is_redefined |= impact.sets_data;
        self.affect_leases(impact);
        Ok(())
    }

    pub fn replace(&mut self, new: Self, skips: &mut Vec<Skip>) {
        self.agenda.replace(new.agenda, std::mem::take(&mut self.removed), skips);
        // A node that starts again with the same attribute leaves an operator's replacement alone.
        let declaration = new.declaration.or(self.declaration.take().filter(|_| new.handler == self.handler));
        let spec = match &declaration {
            Some(_) => Spec::write(
                self.agenda.cursors().map(|cursor| &cursor.trigger),
                &self.agenda.options,
                &Options::default(),
            ),
            None => new.spec,
        };
        (self.handler, self.pool, self.spec, self.declaration, self.data, self.is_redefined) =
            (new.handler, new.pool, spec, declaration, new.data, true);
        self.affect_leases(Impact::REPLACED);
    }

    /// Takes a changed declaration. The data stays, and so does the place of each trigger that has
    /// not changed, so that a new `timeout` neither repeats a run nor resets a count.
    pub fn redeclare(&mut self, mut new: Self, now: Nanos, skips: &mut Vec<Skip>) {
        let mut kept = 0;
        new.agenda.each_cursor(|cursor| {
            if let Some(old) =
                self.agenda.cursors().find(|old| old.trigger == cursor.trigger).filter(|_| !self.removed)
            {
                (*cursor, kept) = (old.clone(), kept + 1);
            }
        });
        if kept == self.agenda.cursors().count() && kept == new.agenda.cursors().count() {
            let waiting = std::mem::take(&mut self.agenda.rare().waiting);
            self.agenda.adopt(new.agenda, skips);
            self.agenda.rare().waiting = waiting;
        } else {
            self.agenda.replace(new.agenda, std::mem::take(&mut self.removed), skips);
            self.affect_leases(Impact { supersedes: true, ..Impact::default() });
            // A delay that was kept may have been waiting for a retry that was not.
            self.agenda.release_delays(Now::at(now));
        }
        (self.handler, self.pool, self.spec, self.declaration, self.is_redefined) =
            (new.handler, new.pool, new.spec, new.declaration, true);
    }

    fn affect_leases(&mut self, impact: Impact) {
        for lease in &mut self.leases {
            lease.superseded |= impact.supersedes;
            lease.data_edited |= impact.sets_data;
            lease.cancelled |= impact.cancels;
        }
    }

    /// After the database's clock went back: nothing may wait longer than it could have from now.
    /// Every node does this, so doing it twice changes nothing.
    pub fn correct(&mut self, step_back: Nanos, now: Nanos, member: &Member) {
        self.agenda.correct(step_back, Now::at(now), &member.rules);
        self.agenda.each_cursor(|cursor| {
            if let (Rule::FixedDelay(length) | Rule::FixedRate(length), ..AFTER_RUN) =
                (&cursor.trigger.rule, cursor.next)
            {
                let modifiers = cursor.trigger.modifiers();
                let longest = modifiers.initial_delay.map_or(0, time::length).max(*length);
                cursor.next = cursor.next.min((now + longest).max(modifiers.start_at.map_or(0, time::nanos)));
            }
        });
        let options = Arc::clone(&self.agenda.options);
        for attempt in &mut self.agenda.rare().waiting {
            attempt.due = attempt
                .due
                .min(now + if attempt.failures == 0 { 0 } else { options.backoff(attempt.failures) });
        }
        self.leases.iter_mut().for_each(|lease| lease.until = lease.until.min(now + member.lease));
    }

    pub fn into_status(self, member: &Member) -> JobStatus {
        let status = self.agenda.status(Now::at(0), &member.rules);
        Snapshot(
            JobStatus {
                handler: Some(self.handler),
                declared: self.declaration.is_some(),
                stored: true,
                ..status
            },
            self.data,
        )
        .into_status()
    }
}
