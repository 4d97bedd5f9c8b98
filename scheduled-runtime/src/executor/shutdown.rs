//! Telling when a shutdown is complete, for callers outside the scheduler and inside it.

use std::{cell::RefCell, sync::Arc};

use super::{Executor, Locked};
use crate::{Reply, engine::RunKey, reply::Responder};

/// Work of the scheduler's that a shutdown waits for, unless that work itself asked for the shutdown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    Run(RunKey),
    /// A call of listeners.
    Delivery(u64),
}

thread_local! {
    /// What this thread is in the middle of, and for which executor.
    static CALLERS: RefCell<Vec<(usize, Caller)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub(super) struct Shutdown {
    deliveries: Vec<Caller>,
    deliveries_begun: u64,
    /// Work that has called `shutdown`. Two such runs do not wait for each other.
    excused: Vec<Caller>,
    waiting_inside: Vec<Responder<()>>,
    waiting_outside: Vec<Responder<()>>,
    holds: usize,
    is_complete: bool,
}

impl Shutdown {
    pub fn begin_delivery(&mut self) -> Caller {
        self.deliveries_begun += 1;
        *self.deliveries.push_mut(Caller::Delivery(self.deliveries_begun))
    }

    pub fn end_delivery(&mut self, caller: Caller) {
        self.deliveries.retain(|other| *other != caller);
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}

/// Keeps a shutdown from completing, while something is still to be written or reported.
#[cfg(store)]
pub(crate) struct Hold(Arc<Executor>);

#[cfg(store)]
impl Hold {
    pub fn new(executor: &Arc<Executor>) -> Self {
        executor.lock().shutdown.holds += 1;
        Self(Arc::clone(executor))
    }

    pub fn executor(&self) -> &Arc<Executor> {
        &self.0
    }
}

#[cfg(store)]
impl Drop for Hold {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.shutdown.holds -= 1;
        if state.engine.is_stopping() {
            self.0.settle_shutdown(state);
        }
    }
}

/// Work that a shutdown waits for as it does for a run: up to `shutdown_timeout`.
#[cfg(feature = "batch")]
pub(crate) struct Guest(Arc<Executor>);

#[cfg(feature = "batch")]
impl Guest {
    pub fn new(executor: &Arc<Executor>) -> crate::Result<Self> {
        executor.change(|engine, _| {
            if engine.is_stopping() {
                return Err(crate::Error::shut_down());
            }
            engine.guests += 1;
            Ok(Self(Arc::clone(executor)))
        })
    }
}

#[cfg(feature = "batch")]
impl Drop for Guest {
    fn drop(&mut self) {
        self.0.change(|engine, _| engine.guests = engine.guests.saturating_sub(1));
    }
}

impl Executor {
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// `work` must catch its own panics.
    pub(super) fn as_caller<T>(&self, caller: Caller, work: impl FnOnce() -> T) -> T {
        CALLERS.with_borrow_mut(|callers| callers.push((self.address(), caller)));
        let result = work();
        CALLERS.with_borrow_mut(Vec::pop);
        result
    }

    pub fn shut_down(self: &Arc<Self>) -> Reply<()> {
        let mut state = self.lock();
        let now = state.now();
        state.engine.shut_down(self.shutdown_timeout, now);
        let inside: Vec<Caller> = CALLERS.with_borrow(|callers| {
            callers.iter().filter(|(of, _)| *of == self.address()).map(|(_, caller)| *caller).collect()
        });
        let (responder, reply) = Reply::channel();
        // Simulated runs end only when the caller advances the clock, so it cannot wait for them.
        if self.is_simulated {
            responder.send(Ok(()));
        } else if inside.is_empty() {
            state.shutdown.waiting_outside.push(responder);
        } else {
            state.shutdown.excused.extend(inside);
            state.shutdown.waiting_inside.push(responder);
        }
        self.release(state);
        reply
    }

    /// Answers when a shutdown that someone else asks for is complete.
    pub fn stopped(self: &Arc<Self>) -> Reply<()> {
        let (responder, reply) = Reply::channel();
        let mut state = self.lock();
        state.shutdown.waiting_outside.push(responder);
        self.release(state);
        reply
    }

    pub(super) fn settle_shutdown(&self, mut state: Locked<'_>) {
        let work: Vec<Caller> = state
            .engine
            .running()
            .map(Caller::Run)
            .chain(state.shutdown.deliveries.iter().copied())
            .collect();
        let has_guests = state.engine.guests > 0;
        let shutdown = &mut state.shutdown;
        let mut answered = Vec::new();
        if work.iter().all(|caller| shutdown.excused.contains(caller)) {
            answered.append(&mut shutdown.waiting_inside);
        }
        if work.is_empty() && shutdown.holds == 0 && !has_guests {
            answered.append(&mut shutdown.waiting_outside);
            shutdown.is_complete = true;
            drop(state);
            self.wake_sleepers();
        } else {
            drop(state);
        }
        answered.into_iter().for_each(|responder| responder.send(Ok(())));
    }
}
