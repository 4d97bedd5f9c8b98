//! Bringing this node's runs into line with what a transaction found.

use std::sync::Arc;

use super::{Claimer, Transacted};
use crate::{
    Failure, Outcome, Result,
    engine::{Claimed, Event, Stop},
    executor::monotonic_clock,
    sql::{Backend, Link},
    store::{
        row::JobRow,
        tables,
        turn::{Findings, Ticket},
    },
    time::{MINUTE, NEVER, Nanos},
};

impl Claimer {
    /// Acts on a transaction, and gives the number of due rows that it found for each pool.
    pub(super) fn settle(
        &mut self,
        done: Result<Transacted>,
        tended: &[i64],
        began: Nanos,
    ) -> Result<Vec<usize>> {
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

    pub(super) async fn look_for_cancels(&self, link: &mut Link) -> Result<()> {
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
}
