//! The thread that claims due jobs for this node and looks after their leases.

mod pacing;
mod tickets;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering, mpsc::Receiver},
};

use scheduled_cron::keys::quoted;
use tokio::runtime::Runtime;

use self::pacing::Outlook;
use super::{
    Member, nodes,
    row::JobRow,
    tables::{self, Writes},
    turn::{Findings, Ticket, Turn},
    within,
};
use crate::{
    Error, Result,
    executor::{Executor, monotonic_clock, sharpen_timers},
    log::{one_line, say},
    sql::{Backend, Database, Fault, Link},
    time::{self, NEVER, Nanos, SECOND},
};

const MILLISECOND: Nanos = SECOND / 1000;
/// From this many runs to record, that and claiming more are two transactions side by side.
const WORTH_TWO_CONNECTIONS: usize = 32;
/// More than this in a row is a lock that stays, and so an outage.
const MOST_CONFLICTS: u32 = 3;
/// How long a shutdown keeps trying a store that does not answer.
const LAST_WORDS: Nanos = 3 * SECOND;

struct Transacted {
    findings: Findings,
    commit: Result<()>,
    grace_until: Nanos,
    clock_offset: Nanos,
}

/// Its times are on the monotonic clock.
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
    /// Turns in a row that lost to another transaction.
    conflicts: u32,
}

impl Claimer {
    pub fn new(member: Arc<Member>, executor: Arc<Executor>, database: Database) -> Self {
        let outlooks = vec![Outlook::default(); member.pools.len()];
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
            conflicts: 0,
        }
    }

    pub fn run(mut self, runtime: &Runtime, rings: &Receiver<()>) {
        sharpen_timers();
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
                let _ = rings.recv_timeout(time::duration(wait));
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
        // InnoDB keeps its lock on the index entry of a row that `SKIP LOCKED` passes over, so two
        // claims can deadlock. One has won, and this one goes again.
        let has_lost = result.as_ref().is_err_and(|error| error.fault == Some(Fault::Conflict));
        self.conflicts = if has_lost { self.conflicts.saturating_add(1) } else { 0 };
        if (1..=MOST_CONFLICTS).contains(&self.conflicts) && self.failing_since.is_none() {
            return;
        }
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
