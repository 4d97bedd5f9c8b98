//! One transaction of the claiming thread: record the runs that ended, renew the leases of those
//! that go on, and claim what is due.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use smol_str::SmolStr;

use super::{
    Member,
    format::Lease,
    row::JobRow,
    tables::{self, Writes},
};
use crate::{
    Failure, Outcome, Result, Skip, SkipReason,
    engine::{ActiveRun, Attempt, ClaimEnded, Event, LaneId, Pace, Record},
    handler::Handler,
    log::{one_line, say},
    sql::{self, Link, SqlRow},
    time::{MINUTE, Nanos, Now},
};

/// A run that this node has claimed and not yet recorded.
pub(super) struct Ticket {
    pub run: Arc<ActiveRun>,
    pub handler: &'static str,
    /// The lane that counts its pool's runs.
    pub pool: LaneId,
    pub options: Arc<crate::options::Options>,
    /// The database's clock less the monotonic one, as of the claim.
    pub clock_offset: Nanos,
    /// On the monotonic clock.
    pub renewed: Nanos,
    pub ended: Option<ClaimEnded>,
    /// The commit of its claim, or of its end, went unanswered, and may or may not have happened.
    pub in_doubt: bool,
}

impl Ticket {
    pub fn record(&self, ended: &ClaimEnded, outcome: Outcome) -> Record {
        Record::new(
            &self.run,
            outcome,
            self.pool,
            Now::at(ended.started + self.clock_offset),
            ended.finished - ended.started,
        )
    }
}

/// What the transaction found and did. It holds only once that has committed.
#[derive(Default)]
pub(super) struct Findings {
    pub claimed: Vec<(i64, Ticket)>,
    pub recorded: Vec<i64>,
    pub renewed: Vec<i64>,
    pub cancelled: Vec<i64>,
    pub events: Vec<Event<Handler>>,
    /// For each pool asked, how many due rows were found.
    pub found: Vec<usize>,
}

pub(super) struct Turn<'a> {
    pub member: &'a Member,
    pub tickets: &'a HashMap<i64, Ticket>,
    /// The database's clock, and the monotonic one just after it was read.
    pub now: Nanos,
    pub monotonic: Nanos,
    /// No lease is taken over before this, on the database's clock.
    pub grace_until: Nanos,
    pub reports_successes: bool,
    pub findings: Findings,
    pub writes: Writes,
}

impl Turn<'_> {
    /// `tending` are the tickets to record or renew, and `room` how many runs each pool can start.
    pub async fn take(&mut self, link: &mut Link, tending: &[i64], room: &[(usize, usize)]) -> Result<()> {
        let mut rows = BTreeMap::new();
        for row in tables::lock(link, tending.iter().map(|token| &self.tickets[token].run.id)).await? {
            self.keep(&row, &mut rows, link).await?;
        }
        for token in tending {
            let ticket = &self.tickets[token];
            if let Some(row) = rows.get_mut(&ticket.run.id) {
                self.tend(row, *token, ticket);
            }
        }
        let tended: Vec<SmolStr> = rows.keys().cloned().collect();
        for &(pool, mut room) in room {
            let name = &self.member.pools[pool].0;
            let due = tables::lock_due(link, self.member, name, self.now, room).await?;
            self.findings.found.push(due.len());
            let mut ids = Vec::with_capacity(due.len());
            for row in &due {
                ids.extend(self.keep(row, &mut rows, link).await?);
            }
            // A job whose run has just ended may be due again, and then waits behind the others.
            for id in ids.iter().chain(&tended) {
                if let Some(row) = rows.get_mut(id).filter(|row| row.pool == *name) {
                    self.take_over_expired(row, pool);
                    self.claim(row, pool, &mut room);
                }
            }
        }
        rows.values().for_each(|row| self.writes.update(row, self.now, self.member));
        self.writes.apply(link).await
    }

    /// Adds a locked row to those at hand, unless it is there already.
    async fn keep(
        &self,
        row: &SqlRow,
        rows: &mut BTreeMap<SmolStr, JobRow>,
        link: &mut Link,
    ) -> Result<Option<SmolStr>> {
        match JobRow::read(row, self.member) {
            Ok(row) => {
                let id = row.agenda.id.clone();
                rows.entry(id.clone()).or_insert(row);
                Ok(Some(id))
            }
            Err(error) => {
                say!(ERROR, "{}", one_line(&error));
                tables::postpone(link, &row.key(0)?, self.now + MINUTE).await.map(|()| None)
            }
        }
    }

    fn tend(&mut self, row: &mut JobRow, token: i64, ticket: &Ticket) {
        let Some(index) = row.leases.iter().position(|lease| lease.token == token) else { return };
        let mut skips = Vec::new();
        let over_at = ticket
            .ended
            .as_ref()
            .map_or(self.now, |ended| self.now.min(ended.finished + ticket.clock_offset));
        let has_begun = ticket.ended.as_ref().map_or(!ticket.in_doubt, |ended| ended.outcome.is_ok());
        if has_begun && !row.removed {
            row.agenda.skip_overlapped(
                &ticket.run.attempt,
                row.leases[index].since,
                Now::at(over_at),
                &self.member.rules,
                &mut skips,
            );
        }
        match &ticket.ended {
            None => {
                let lease = &mut row.leases[index];
                lease.until = self.now + self.member.lease;
                self.findings.renewed.push(token);
                self.findings.cancelled.extend(lease.cancelled.then_some(token));
            }
            Some(ended) => {
                let lease = row.leases.remove(index);
                self.findings.recorded.push(token);
                match &ended.outcome {
                    Ok(outcome) => {
                        if outcome.is_success()
                            && !lease.data_edited
                            && let Some(data) = ticket.run.new_data()
                        {
                            (row.data, row.is_redefined) = (data, true);
                        }
                        self.finish(row, &lease, ticket.record(ended, outcome.clone()), false);
                    }
                    Err(SkipReason::Withdrawn) if !lease.superseded => {
                        row.agenda.put_back(&ticket.run.attempt)
                    }
                    Err(reason) => row.agenda.take_back(
                        &ticket.run.attempt,
                        *reason,
                        lease.superseded,
                        Now::at(self.now),
                        &mut skips,
                    ),
                }
            }
        }
        self.report_skips(row, skips);
    }

    fn finish(&mut self, row: &mut JobRow, lease: &Lease, mut record: Record, crashed: bool) {
        let (attempt, now) = (Attempt::from(lease.attempt), Now::at(record.finished));
        let is_unwanted = lease.superseded || lease.cancelled;
        let waiting_before = row.agenda.waiting().len();
        if matches!(record.outcome, Outcome::Interrupted(_))
            && !is_unwanted
            && let Err(failure) = row.agenda.recover(&attempt, crashed, now)
        {
            record.outcome = Outcome::Failed(failure);
        }
        let will_recover = row.agenda.waiting().len() > waiting_before;
        let pace = Pace::of(&row.agenda, record.finished);
        let retry_in = row
            .agenda
            .finish(&attempt, &record.outcome, is_unwanted || crashed, now)
            .or(will_recover.then_some(0));
        self.writes.record(&record, pace, lease.token, &row.pool, &lease.node);
        if self.reports_successes || !record.outcome.is_success() {
            let handler = self.member.handler_name(&row.handler);
            self.findings.events.push(Event::Finished {
                record,
                handler,
                retry_in,
                node: Some(lease.node.clone()),
            });
        }
    }

    fn take_over_expired(&mut self, row: &mut JobRow, pool: usize) {
        for lease in row.leases.iter_mut().filter(|lease| lease.until <= self.now) {
            if self.tickets.contains_key(&lease.token) {
                lease.until = self.now + self.member.lease;
            } else if self.now < self.grace_until {
                lease.until = self.grace_until;
            }
        }
        for lease in row.leases.extract_if(.., |lease| lease.until <= self.now).collect::<Vec<_>>() {
            let cause = Failure::new(format!(
                "node {} stopped renewing its lease",
                scheduled_cron::keys::quoted(&lease.node)
            ));
            let run = ActiveRun::new(row.agenda.id.clone(), lease.attempt.into(), None, None);
            let record = Record::new(
                &run,
                Outcome::Interrupted(cause),
                self.member.pools[pool].1,
                Now::at(lease.since),
                self.now - lease.since,
            );
            self.finish(row, &lease, record, true);
        }
    }

    fn claim(&mut self, row: &mut JobRow, pool: usize, room: &mut usize) {
        let Some(handler) = self.member.handler_name(&row.handler).filter(|_| !row.removed) else { return };
        let mut skips = Vec::new();
        while *room > 0
            && let Some(attempt) = row.agenda.start(Now::at(self.now), &self.member.rules, &mut skips)
        {
            *room -= 1;
            let token = sql::new_token();
            row.leases.push(Lease {
                token,
                node: self.member.name.clone(),
                since: self.now,
                until: self.now + self.member.lease,
                attempt: attempt.into(),
                superseded: false,
                data_edited: false,
                cancelled: false,
            });
            let ticket = Ticket {
                run: Arc::new(ActiveRun::new(
                    row.agenda.id.clone(),
                    attempt,
                    row.agenda.remaining(),
                    row.data.clone(),
                )),
                handler,
                pool: self.member.pools[pool].1,
                options: Arc::clone(&row.agenda.options),
                clock_offset: self.now - self.monotonic,
                renewed: self.monotonic,
                ended: None,
                in_doubt: false,
            };
            self.findings.claimed.push((token, ticket));
        }
        self.report_skips(row, skips);
    }

    fn report_skips(&mut self, row: &JobRow, skips: Vec<Skip>) {
        self.findings.events.extend(
            skips
                .into_iter()
                .map(|skip| Event::Skipped { skip, handler: self.member.handler_name(&row.handler) }),
        );
    }
}
