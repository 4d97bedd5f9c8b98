//! Fair turns at SQLite's one write lock. The lock itself is not fair: a writer that comes straight
//! back, as a batch step does, keeps out those that poll for it.
#![cfg_attr(not(feature = "sqlite"), allow(dead_code))]

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::system;

/// A process that has had the lock for this long on end leaves it free for a `GAP`.
const LONGEST_STREAK: Duration = Duration::from_millis(250);
const GAP: Duration = Duration::from_millis(4);

/// Waits for the lock for less than a `GAP`, where SQLite alone would sleep for longer and longer.
pub(super) const BEGIN: &str = "PRAGMA busy_timeout = 3; BEGIN IMMEDIATE; PRAGMA busy_timeout = 30000";
pub(super) const LONGEST_WAIT: Duration = Duration::from_mins(10);

struct Streak {
    began: Instant,
    last_ended: Instant,
}

/// The writers of one process queue here, in order.
#[derive(Clone)]
pub(crate) struct Turnstile(Arc<Mutex<Streak>>);

pub(super) struct Turn(OwnedMutexGuard<Streak>);

impl Turnstile {
    pub fn of(file: &Path) -> Self {
        static ALL: std::sync::Mutex<BTreeMap<PathBuf, Turnstile>> = std::sync::Mutex::new(BTreeMap::new());
        let new = || Self(Arc::new(Mutex::new(Streak { began: Instant::now(), last_ended: Instant::now() })));
        let path = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        system::lock(&ALL).entry(path).or_insert_with(new).clone()
    }

    pub(super) async fn wait(self) -> Turn {
        let mut streak = self.0.lock_owned().await;
        let idle = streak.last_ended.elapsed();
        if idle >= GAP || streak.began.elapsed() > LONGEST_STREAK {
            if idle < GAP {
                tokio::time::sleep(GAP - idle).await;
            }
            streak.began = Instant::now();
        }
        Turn(streak)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.last_ended = Instant::now();
    }
}
