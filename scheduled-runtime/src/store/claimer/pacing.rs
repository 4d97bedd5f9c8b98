//! When the next transaction is worth making, and for which pools.

use std::sync::atomic::Ordering;

use smol_str::SmolStr;

use super::{Claimer, MILLISECOND};
use crate::{
    Result,
    executor::monotonic_clock,
    sql::Link,
    store::tables,
    time::{NEVER, Nanos},
};

/// How long the end of one run waits for others of its batch, to be recorded with them.
const LINGER: Nanos = 3 * MILLISECOND;
const MOST_CLAIMS: usize = 1000;

/// What is known of one pool's stored jobs. Times are on the monotonic clock.
#[derive(Clone, Default)]
pub(super) struct Outlook {
    job: SmolStr,
    due: Nanos,
    /// Its due rows were locked by other nodes, so it is left alone until then.
    not_before: Nanos,
    patience: Nanos,
}

impl Claimer {
    /// Collects the runs that have ended, and gives the room of each pool that has work due.
    pub(super) fn consult_engine(&mut self, now: Nanos) -> (Vec<(usize, usize)>, bool, bool) {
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

    pub(super) fn wait_before_turn(&self, now: Nanos, room: &[(usize, usize)], all_ended: bool) -> Nanos {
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

    pub(super) async fn look_ahead(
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
}
