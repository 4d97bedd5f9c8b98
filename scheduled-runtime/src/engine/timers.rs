//! Jobs in the order of their due times on one clock.
//!
//! Jobs due at the same instant, as cron jobs mostly are, form one linked list, so that firing
//! them leaves the tree of times small. A timer is removed outright, so none is ever stale.

use std::collections::{BTreeMap, btree_map::Entry};

use super::JobKey;
use crate::time::{NEVER, Nanos};

const NONE: JobKey = JobKey::MAX;

/// Each job's neighbours in its list. A job is on one lane, so all lanes share these.
#[derive(Default)]
pub(super) struct Links(Vec<Ends>);

/// The first and last job of a list, or the jobs before and after one.
#[derive(Clone, Copy)]
struct Ends {
    front: JobKey,
    back: JobKey,
}

#[derive(Default)]
pub(super) struct Timers(BTreeMap<Nanos, Ends>);

impl Timers {
    #[inline]
    pub fn insert(&mut self, at: Nanos, job: JobKey, Links(links): &mut Links) {
        if at == NEVER {
            return;
        }
        if links.len() <= job as usize {
            links.resize(job as usize + 1, Ends { front: NONE, back: NONE });
        }
        let list = self.0.entry(at).or_insert(Ends { front: job, back: NONE });
        let before = std::mem::replace(&mut list.back, job);
        links[job as usize] = Ends { front: before, back: NONE };
        if before != NONE {
            links[before as usize].back = job;
        }
    }

    #[inline]
    pub fn remove(&mut self, at: Nanos, job: JobKey, Links(links): &mut Links) {
        if at == NEVER {
            return;
        }
        let Ends { front: before, back: after } = links[job as usize];
        if before != NONE {
            links[before as usize].back = after;
        }
        if after != NONE {
            links[after as usize].front = before;
        }
        if (before == NONE || after == NONE)
            && let Entry::Occupied(mut list) = self.0.entry(at)
        {
            match (before, after) {
                (NONE, NONE) => _ = list.remove(),
                (NONE, _) => list.get_mut().front = after,
                _ => list.get_mut().back = before,
            }
        }
    }

    /// The time is [`NEVER`] if there is no timer.
    #[inline]
    pub fn first(&self) -> (Nanos, JobKey) {
        self.0.first_key_value().map_or((NEVER, NONE), |(at, list)| (*at, list.front))
    }

    pub fn iter<'a>(&'a self, links: &'a Links) -> impl Iterator<Item = (Nanos, JobKey)> + 'a {
        let next = |job: &JobKey| Some(links.0[*job as usize].back).filter(|next| *next != NONE);
        self.0
            .iter()
            .flat_map(move |(at, list)| std::iter::successors(Some(list.front), next).map(|job| (*at, job)))
    }
}
