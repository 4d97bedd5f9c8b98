//! The thread that claims due jobs for this node and looks after their leases.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
};

use scheduled_cron::keys::quoted;
use smol_str::SmolStr;
use tokio::runtime::Runtime;

use super::{
    Member, nodes,
    row::JobRow,
    tables::{self, Writes},
    turn::{Findings, Ticket, Turn},
    within,
};
use crate::{
    Error, Failure, Outcome, Result,
    engine::{Claimed, Event, Stop},
    executor::{Executor, Hold, monotonic_clock, sharpen_timers},
    log::{one_line, say},
    sql::{Backend, Database, Link},
    time::{self, MINUTE, NEVER, Nanos, SECOND},
};

const MILLISECOND: Nanos = SECOND / 1000;
/// How long the end of one run waits for others of its batch, to be recorded with them.
const LINGER: Nanos = 3 * MILLISECOND;
const MOST_CLAIMS: usize = 1000;
/// From this many runs to record, that and claiming more are two transactions side by side.
const WORTH_TWO_CONNECTIONS: usize = 32;
/// How long a shutdown keeps trying a store that does not answer.
const LAST_WORDS: Nanos = 3 * SECOND;

/// What is known of one pool's stored jobs. Times here and below are on the monotonic clock.
#[derive(Clone)]
struct Outlook {
    job: SmolStr,
    due: Nanos,
    /// Its due rows were locked by other nodes, so it is left alone until then.
    not_before: Nanos,
    patience: Nanos,
}

struct Transacted {
    findings: Findings,
    commit: Result<()>,
    grace_until: Nanos,
    clock_offset: Nanos,
}

pub(super) struct Claimer {
    member: Arc<Member>,
    executor: Arc<Executor>,
    database: Database,
    links: Vec<Link>,
    tickets: HashMap<i64, Ticket>,
    outlooks: Vec<Outlook>,
    last_contact: Nanos,
    next_poll: Nanos,
    last_admission: Nanos,
    grace_until: Nanos,
    /// The database's clock less the monotonic one.
    clock_offset: Option<Nanos>,
    /// How far that clock has gone back, while jobs are still to be corrected for it, and the last one done.
    correction: Option<(Nanos, String)>,
    failing_since: Option<Nanos>,
}

impl Claimer {
    pub fn new(member: Arc<Member>, executor: Arc<Executor>, database: Database) -> Self {
        let outlooks =
            vec![Outlook { job: SmolStr::default(), due: 0, not_before: 0, patience: 0 }; member.pools.len()];
        Self {
            member,
            executor,
            database,
            links: Vec::new(),
            tickets: HashMap::new(),
            outlooks,
            last_contact: monotonic_clock(),
            next_poll: 0,
            last_admission: 0,
            grace_until: 0,
            clock_offset: None,
            correction: None,
            failing_since: None,
        }
    }

    pub fn run(mut self, runtime: &Runtime, _hold: Hold) {
        sharpen_timers();
        let _context = runtime.enter();
        let mut give_up_at = NEVER;
        loop {
            let now = monotonic_clock();
            let (room, is_stopping, all_ended) = self.consult_engine(now);
            if is_stopping && all_ended {
                give_up_at = give_up_at.min(now + LAST_WORDS);
                if self.tickets.is_empty() || now > give_up_at && self.failing_since.is_some() {
                    break;
                }
            }
            let wait = self.wait_before_turn(now, &room, all_ended);
            if wait > 0 {
                self.executor.store_bell.wait(time::duration(wait));
                continue;
            }
            let limit = if is_stopping && all_ended { LAST_WORDS } else { self.patience() };
            let executor = Arc::clone(&self.executor);
            let result = runtime.block_on(async {
                tokio::select! {
                    result = self.turn(&room, is_stopping, limit) => result,
                    error = shutdown_runs_out(&executor) => Err(error),
                }
            });
            self.note_result(result, runtime);
        }
        for ticket in self.tickets.values() {
            let job = ticket.run.id.as_str();
            say!(
                ERROR,
                job = job,
                "the end of a run of job {} could not be stored; it counts as cut short once its lease expires",
                quoted(job)
            );
        }
        self.member.has_left.store(true, Ordering::SeqCst);
        // If this fails, the others see the node die instead of leave.
        drop(runtime.block_on(within(SECOND, async {
            self.links.clear();
            nodes::leave(&mut self.database.link().await?, &self.member).await
        })));
        runtime.block_on(self.database.close());
    }

    /// SQLite is never unreachable, only busy, and has its own limit on that.
    fn patience(&self) -> Nanos {
        if self.database.backend() == Backend::Sqlite {
            24 * time::HOUR
        } else {
            (self.member.lease / 3).max(5 * SECOND)
        }
    }

    /// Collects the runs that have ended, and gives the room of each pool that has work due.
    fn consult_engine(&mut self, now: Nanos) -> (Vec<(usize, usize)>, bool, bool) {
        if self.member.has_news.swap(false, Ordering::SeqCst) {
            self.next_poll = self.next_poll.min(self.failing_since.map_or(now, |_| NEVER));
            self.outlooks
                .iter_mut()
                .for_each(|outlook| (outlook.due, outlook.not_before) = (outlook.due.min(now), 0));
        }
        let may_claim = !self.member.handlers.is_empty() && !self.member.listeners_lag();
        self.executor.change(|engine, _| {
            for ended in engine.exchange.ended.drain(..) {
                self.tickets.entry(ended.token).and_modify(|ticket| ticket.ended = Some(ended));
            }
            engine.exchange.waiting.clear();
            let mut rooms = Vec::new();
            for (pool, (outlook, (_, lane))) in self.outlooks.iter().zip(&self.member.pools).enumerate() {
                if !may_claim || outlook.due.max(outlook.not_before) > now {
                    continue;
                }
                match engine.room(*lane).min(MOST_CLAIMS) {
                    0 => engine.exchange.waiting.push((*lane, outlook.job.clone(), outlook.due)),
                    room => rooms.push((pool, room)),
                }
            }
            if rooms.is_empty() || self.failing_since.is_some() {
                engine.end_holds();
            }
            (rooms, engine.is_stopping(), engine.exchange.is_idle())
        })
    }

    fn wait_before_turn(&self, now: Nanos, room: &[(usize, usize)], all_ended: bool) -> Nanos {
        let has_endings = self.tickets.values().any(|ticket| ticket.ended.is_some());
        let next_due = self
            .outlooks
            .iter()
            .map(|outlook| outlook.due.max(outlook.not_before))
            .filter(|due| *due > now)
            .min();
        let next_turn = match () {
            () if self.failing_since.is_some() => NEVER,
            () if has_endings && !all_ended => self.last_admission + LINGER,
            () if has_endings || !room.is_empty() || self.correction.is_some() => now,
            () => NEVER,
        };
        next_turn.min(self.next_poll).min(next_due.unwrap_or(NEVER)) - now
    }

    async fn turn(&mut self, room: &[(usize, usize)], is_stopping: bool, limit: Nanos) -> Result<()> {
        let began = monotonic_clock();
        let is_poll = began >= self.next_poll;
        if is_poll {
            self.next_poll = began + self.member.poll_interval();
        }
        let needs_tending = |ticket: &Ticket| {
            ticket.ended.is_some() || ticket.in_doubt || began - ticket.renewed > self.member.lease / 4
        };
        let tending: Vec<i64> = self
            .tickets
            .iter()
            .filter(|(_, ticket)| needs_tending(ticket))
            .map(|(token, _)| *token)
            .collect();
        let is_split = tending.len() >= WORTH_TWO_CONNECTIONS
            && !room.is_empty()
            && self.database.backend() != Backend::Sqlite;
        self.links.truncate(1 + usize::from(is_split));
        while self.links.len() <= usize::from(is_split) {
            self.links.push(within(limit, self.database.link()).await?);
        }
        let mut links = std::mem::take(&mut self.links);
        let result = async {
            let found = match &mut links[..] {
                [first, second] => {
                    let (tended, claimed) = tokio::join!(
                        self.transact(first, &tending, &[], is_stopping, limit),
                        self.transact(second, &[], room, is_stopping, limit)
                    );
                    self.settle(tended, &tending, began).and(self.settle(claimed, &[], began))?
                }
                only => {
                    let done = self.transact(&mut only[0], &tending, room, is_stopping, limit).await;
                    self.settle(done, &tending, began)?
                }
            };
            within(limit, async {
                self.look_ahead(&mut links[0], room, &found, is_poll || !tending.is_empty()).await?;
                if is_poll {
                    self.look_for_cancels(&mut links[0]).await?;
                }
                self.correct_some(&mut links[0]).await
            })
            .await
        };
        let result = result.await;
        match result {
            Ok(()) => self.links = links,
            Err(_) => links.iter_mut().for_each(Link::discard),
        }
        result
    }

    /// An error means that nothing was committed.
    async fn transact(
        &self,
        link: &mut Link,
        tending: &[i64],
        room: &[(usize, usize)],
        is_stopping: bool,
        limit: Nanos,
    ) -> Result<Transacted> {
        let prepared = within(limit, async {
            let now = link.begin().await?;
            let monotonic = monotonic_clock();
            // If this node could not write, the owners of expired leases may not have been able to either.
            let was_cut_off = monotonic - self.last_contact > self.member.lease / 2;
            let grace_until = if was_cut_off { monotonic + self.member.lease } else { self.grace_until };
            let mut turn = Turn {
                member: &self.member,
                tickets: &self.tickets,
                now,
                monotonic,
                grace_until: grace_until + now - monotonic,
                reports_successes: self.executor.reporter.hears_successes(),
                findings: Findings::default(),
                writes: Writes::default(),
            };
            turn.take(link, tending, room).await?;
            if is_stopping && !tending.is_empty() {
                tables::notify(link).await?;
            }
            Ok(Transacted {
                findings: turn.findings,
                commit: Ok(()),
                grace_until,
                clock_offset: now - monotonic,
            })
        });
        let prepared = prepared.await?;
        Ok(Transacted { commit: within(limit, link.commit()).await, ..prepared })
    }

    /// Acts on a transaction, and gives the number of due rows that it found for each pool.
    fn settle(&mut self, done: Result<Transacted>, tended: &[i64], began: Nanos) -> Result<Vec<usize>> {
        let Transacted { findings, commit, grace_until, clock_offset } = done?;
        self.grace_until = self.grace_until.max(grace_until);
        let step_back = self.clock_offset.replace(clock_offset).map_or(0, |before| before - clock_offset);
        if step_back > MINUTE {
            self.correction = Some((step_back, String::new()));
        }
        let (findings, claims) = self.hold_in_doubt(findings);
        if let Err(error) = commit {
            // If it did commit, no later turn would tell of these. Twice is better than never.
            self.member.report(
                findings.events.into_iter().filter(|event| matches!(event, Event::Skipped { .. })).collect(),
            );
            return Err(error);
        }
        self.last_contact = monotonic_clock();
        Ok(self.accept(findings, claims, tended, began))
    }

    /// Notes what a commit that went unanswered leaves open, for the next turn to learn from the
    /// rows. Also gives the claims to start if it was answered.
    fn hold_in_doubt(&mut self, mut findings: Findings) -> (Findings, Vec<i64>) {
        let is_doubtful_claim = |token: &&i64| self.tickets.get(token).is_some_and(|ticket| ticket.in_doubt);
        let mut claims: Vec<i64> = findings.renewed.iter().filter(is_doubtful_claim).copied().collect();
        for (token, ticket) in findings.claimed.drain(..) {
            self.tickets.insert(token, Ticket { in_doubt: true, ..ticket });
            claims.push(token);
        }
        for token in &findings.recorded {
            self.tickets.entry(*token).and_modify(|ticket| ticket.in_doubt = true);
        }
        (findings, claims)
    }

    fn accept(
        &mut self,
        mut findings: Findings,
        claims: Vec<i64>,
        tended: &[i64],
        began: Nanos,
    ) -> Vec<usize> {
        // No other node can write while this one cannot, so on SQLite a lease never lapses unseen.
        let lease_until =
            if self.database.backend() == Backend::Sqlite { NEVER } else { began + self.member.lease };
        for token in &findings.recorded {
            self.tickets.remove(token);
        }
        for token in findings.renewed.iter().chain(&claims) {
            if let Some(ticket) = self.tickets.get_mut(token) {
                (ticket.renewed, ticket.in_doubt) = (self.last_contact, false);
                ticket.run.extend_lease(lease_until);
            }
        }
        findings
            .cancelled
            .iter()
            .filter_map(|token| self.tickets.get(token))
            .for_each(|ticket| ticket.run.tell(Stop::Cancel));
        for token in tended {
            if self.tickets.get(token).is_some_and(|ticket| ticket.renewed != self.last_contact) {
                self.note_lost(*token, &mut findings.events);
            }
        }
        if !claims.is_empty() {
            self.last_admission = self.last_contact;
            self.executor.change(|engine, now| {
                engine.end_holds();
                for token in claims {
                    let ticket = &self.tickets[&token];
                    let handler = self.member.handlers[ticket.handler].0.clone();
                    let lane = engine.lane_for(&ticket.options, &handler).unwrap_or(ticket.pool);
                    engine.admit(
                        lane,
                        Claimed {
                            token,
                            run: Arc::clone(&ticket.run),
                            handler,
                            timeout: ticket.options.timeout,
                        },
                        now,
                    );
                }
            });
        }
        self.member.report(findings.events);
        findings.found
    }

    /// The row no longer has this ticket's lease.
    fn note_lost(&mut self, token: i64, events: &mut Vec<Event<crate::handler::Handler>>) {
        let ticket = &self.tickets[&token];
        let outcome = match (&ticket.ended, ticket.in_doubt) {
            (None, false) => {
                ticket.run.revoke();
                return ticket.run.tell(Stop::Abandon);
            }
            // The unanswered commit of its end did happen.
            (Some(ended), true) => ended.outcome.clone().ok(),
            (Some(ended), false) => ended.outcome.as_ref().ok().map(|outcome| {
                Outcome::Interrupted(Failure::new(format!(
                    "this node lost the lease to another, so the run's result ({outcome}) is not stored"
                )))
            }),
            // The unanswered commit of its claim did not.
            (None, true) => None,
        };
        if let Some((outcome, ended)) = outcome.zip(ticket.ended.as_ref()) {
            let node = Some(self.member.name.clone());
            events.push(Event::Finished {
                record: ticket.record(ended, outcome),
                handler: Some(ticket.handler),
                retry_in: None,
                node,
            });
        }
        self.tickets.remove(&token);
    }

    async fn look_ahead(
        &mut self,
        link: &mut Link,
        asked: &[(usize, usize)],
        found: &[usize],
        at_all_pools: bool,
    ) -> Result<()> {
        let now = monotonic_clock();
        for (pool, outlook) in self.outlooks.iter_mut().enumerate() {
            let claim = asked
                .iter()
                .zip(found)
                .find(|((asked, _), _)| *asked == pool)
                .map(|((_, room), found)| (*room, *found));
            // While a backlog fills the pool, there is no need to ask what comes next.
            let is_backlog = claim.is_some_and(|(room, found)| found == room && room > 1);
            if !is_backlog && (claim.is_some() || at_all_pools) {
                let next = tables::next_due(link, &self.member, &self.member.pools[pool].0).await?;
                let (job, due) = next.map_or((SmolStr::default(), NEVER), |(job, due)| {
                    (job.into(), due - self.clock_offset.unwrap_or(0))
                });
                (outlook.job, outlook.due) = (job, due);
            }
            if let Some((_, found)) = claim {
                let was_locked = found == 0 && outlook.due <= now;
                outlook.patience =
                    if was_locked { (2 * outlook.patience).clamp(MILLISECOND, 100 * MILLISECOND) } else { 0 };
                outlook.not_before = now + outlook.patience;
            }
        }
        Ok(())
    }

    async fn look_for_cancels(&self, link: &mut Link) -> Result<()> {
        for row in tables::read(link, self.tickets.values().map(|ticket| &ticket.run.id)).await? {
            let leases = JobRow::read(&row, &self.member).map(|row| row.leases).unwrap_or_default();
            let cancelled = leases
                .iter()
                .filter(|lease| lease.cancelled)
                .filter_map(|lease| self.tickets.get(&lease.token));
            cancelled.for_each(|ticket| ticket.run.tell(Stop::Cancel));
        }
        Ok(())
    }

    /// Corrects one page of jobs for a step back of the database's clock.
    async fn correct_some(&mut self, link: &mut Link) -> Result<()> {
        let Some((step_back, after)) = &self.correction else { return Ok(()) };
        let mut ids = tables::ids_after(link, after, 1000).await?;
        let (now, mut writes) = (link.begin().await?, Writes::default());
        for mut row in tables::lock(link, ids.iter())
            .await?
            .iter()
            .filter_map(|row| JobRow::read(row, &self.member).ok())
        {
            row.correct(*step_back, now, &self.member);
            writes.update(&row, now, &self.member);
        }
        writes.apply(link).await?;
        link.commit().await?;
        self.correction = ids.pop().map(|last| (*step_back, last));
        self.member.announce_news();
        Ok(())
    }

    fn note_result(&mut self, result: Result<(), Error>, runtime: &Runtime) {
        let now = monotonic_clock();
        self.member.is_up.store(result.is_ok(), Ordering::Relaxed);
        match (result, self.failing_since) {
            (Ok(()), None) => {}
            (Ok(()), Some(since)) => {
                self.failing_since = None;
                say!(
                    INFO,
                    "the store answers again, after {}",
                    time::in_words((now - since) / MILLISECOND * MILLISECOND)
                );
            }
            (Err(error), since) => {
                if since.is_none() {
                    self.failing_since = Some(now);
                    say!(
                        ERROR,
                        "the store failed, and stored jobs wait until it answers again: {}",
                        one_line(&error)
                    );
                }
                // The pool closes the broken connection in the background, which frees its locks.
                runtime.block_on(async { tokio::time::sleep(time::duration(20 * MILLISECOND)).await });
                self.next_poll = now + self.member.poll_interval().min(since.map_or(0, |since| now - since));
            }
        }
    }
}

/// Completes when only this thread has kept a shutdown waiting for too long. A turn that began
/// before the shutdown may be waiting for a lock with a much longer limit.
async fn shutdown_runs_out(executor: &Executor) -> Error {
    loop {
        let is_last = executor.read(|engine, _| engine.is_stopping() && engine.exchange.is_idle());
        tokio::time::sleep(time::duration(if is_last { 2 * LAST_WORDS } else { SECOND })).await;
        if is_last {
            return Error::new(crate::ErrorKind::Store, "it did not answer during the shutdown");
        }
    }
}
