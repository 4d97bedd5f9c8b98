//! Wakes the store's thread.

use std::{
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

#[derive(Default)]
pub(crate) struct Bell {
    has_rung: Mutex<bool>,
    listener: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        if !std::mem::replace(&mut *self.has_rung.lock().unwrap_or_else(PoisonError::into_inner), true) {
            self.listener.notify_one();
        }
    }

    /// Returns at once if it has rung since the last wait.
    #[cfg_attr(not(store), allow(dead_code))]
    pub fn wait(&self, longest: Duration) {
        let has_rung = self.has_rung.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .listener
            .wait_timeout_while(has_rung, longest, |has_rung| !*has_rung)
            .unwrap_or_else(PoisonError::into_inner)
            .0 = false;
    }
}
