//! What a run in progress shares with its body.

use std::sync::{
    Mutex, OnceLock,
    atomic::{AtomicBool, AtomicI64, AtomicU8, Ordering},
};

use smol_str::SmolStr;
use tokio::sync::Notify;

use super::agenda::Attempt;
use crate::{
    Failure, Outcome, SkipReason,
    data::Data,
    system,
    time::{NEVER, Nanos},
};

/// Why a run is told to stop. Several reasons can hold at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Cancel = 1,
    Shutdown = 2,
    Timeout = 4,
    /// The scheduler no longer waits for it, or its lease is gone.
    Abandon = 8,
    /// Its lease could not be renewed in time, so another node may have taken it over.
    Lapse = 16,
}

pub(crate) struct ActiveRun {
    pub id: SmolStr,
    pub attempt: Attempt,
    pub remaining: Option<u32>,
    data: Option<Data>,
    /// What the body has set, which may be no data at all. Most set none, and so take no lock.
    new_data: OnceLock<Mutex<Option<Data>>>,
    stops: AtomicU8,
    noticed: AtomicBool,
    /// An edit came between the engine's start of the run and the call of its body.
    revoked: AtomicBool,
    told: Notify,
    /// On the monotonic clock.
    lease_until: AtomicI64,
}

/// How a body came to its end.
pub(crate) enum Ending {
    Returned,
    Error(Failure),
    Panic(Failure),
    /// Its future was dropped.
    Dropped,
    /// A listener kept it from beginning.
    Vetoed,
    /// An edit kept it from beginning.
    Revoked,
}

impl ActiveRun {
    #[inline]
    pub fn new(id: SmolStr, attempt: Attempt, remaining: Option<u32>, data: Option<Data>) -> Self {
        Self {
            id,
            attempt,
            remaining,
            data,
            new_data: OnceLock::new(),
            stops: AtomicU8::new(0),
            noticed: AtomicBool::new(false),
            revoked: AtomicBool::new(false),
            told: Notify::new(),
            lease_until: AtomicI64::new(NEVER),
        }
    }

    pub fn data(&self) -> Option<Data> {
        self.new_data().unwrap_or_else(|| self.data.clone())
    }

    #[inline]
    pub fn new_data(&self) -> Option<Option<Data>> {
        self.new_data.get().map(|data| system::lock(data).clone())
    }

    pub fn set_data(&self, data: Option<Data>) {
        let cell = self.new_data.get_or_init(|| Mutex::new(data.clone()));
        *system::lock(cell) = data;
    }

    pub fn tell(&self, stop: Stop) {
        self.stops.fetch_or(stop as u8, Ordering::SeqCst);
        self.told.notify_waiters();
    }

    pub fn was_told(&self, stop: Stop) -> bool {
        self.stops.load(Ordering::SeqCst) & stop as u8 != 0
    }

    pub fn lease_until(&self) -> Nanos {
        self.lease_until.load(Ordering::Relaxed)
    }

    #[cfg(store)]
    pub fn extend_lease(&self, until: Nanos) {
        self.lease_until.store(until, Ordering::Relaxed);
    }

    pub fn revoke(&self) {
        self.revoked.store(true, Ordering::SeqCst);
    }

    pub fn is_revoked(&self) -> bool {
        self.revoked.load(Ordering::SeqCst)
    }

    /// The body's own look at the flag.
    pub fn notice_stop(&self) -> bool {
        let told = self.stops.load(Ordering::SeqCst) != 0;
        if told {
            self.noticed.store(true, Ordering::SeqCst);
        }
        told
    }

    pub fn must_be_dropped(&self) -> bool {
        self.was_told(Stop::Timeout) || self.was_told(Stop::Abandon)
    }

    pub async fn until(&self, condition: impl Fn(&Self) -> bool) {
        loop {
            let told = self.told.notified();
            if condition(self) {
                return;
            }
            told.await;
        }
    }

    /// How the run ended, or why its body never began.
    #[inline]
    pub fn outcome(&self, ending: Ending) -> Result<Outcome, SkipReason> {
        let interrupted = |cause: &str| Outcome::Interrupted(Failure::new(cause));
        let may_give_up =
            self.was_told(Stop::Cancel) || self.was_told(Stop::Lapse) || self.was_told(Stop::Abandon);
        let has_seen_stop = self.noticed.load(Ordering::SeqCst);
        Ok(match ending {
            Ending::Vetoed => return Err(SkipReason::Vetoed),
            Ending::Revoked => return Err(SkipReason::Withdrawn),
            Ending::Panic(failure) => Outcome::Panicked(failure),
            _ if self.was_told(Stop::Timeout) => Outcome::TimedOut,
            // A body that never looked at the flag has done all its work.
            Ending::Returned if !has_seen_stop => Outcome::Succeeded,
            _ if self.was_told(Stop::Cancel) => Outcome::Cancelled,
            Ending::Error(failure) if may_give_up || self.was_told(Stop::Shutdown) => {
                Outcome::Interrupted(failure)
            }
            Ending::Error(failure) => Outcome::Failed(failure),
            Ending::Dropped if self.was_told(Stop::Shutdown) => {
                interrupted("it outlasted `shutdown_timeout`")
            }
            Ending::Returned if self.was_told(Stop::Shutdown) => {
                interrupted("it returned after it saw the shutdown")
            }
            _ if may_give_up => interrupted("its node could not renew the lease"),
            // Not an interruption, which a store would answer with another attempt at once, for ever.
            _ => Outcome::Failed(Failure::new(
                "the Tokio runtime that the scheduler was started on has shut down",
            )),
        })
    }
}
