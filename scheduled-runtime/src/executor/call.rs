//! Calling one job's function, so that whatever it does ends that run alone.

use std::{
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    task::Poll,
};

use tracing::Span;

use super::{Executor, shutdown::Caller};
use crate::{
    Context, Failure, Scheduler,
    engine::{ActiveRun, Ending, LaneId, RunKey, Runnable, Started},
    handler::{Called, Handler},
    time,
};

impl Executor {
    /// Gives the run's ending, unless it goes on as a Tokio task and so reports that itself.
    pub(super) fn execute(
        self: &Arc<Self>,
        started: Started<Handler>,
        lane: LaneId,
    ) -> Option<(RunKey, Ending)> {
        let key = started.key;
        if !started.handler.is_async_fn() {
            return Some((key, self.call_plain(started)));
        }
        match self.runtime.handle() {
            Err(error) => Some((key, Ending::Error(Failure::from_error(&error)))),
            Ok(runtime) if lane == LaneId::TOKIO_TASKS => {
                let finisher = Finisher { executor: Arc::clone(self), key, ending: Some(Ending::Dropped) };
                runtime.spawn(finisher.run(started));
                None
            }
            Ok(runtime) => Some((key, runtime.block_on(self.call_async(started)))),
        }
    }

    pub fn call_plain(self: &Arc<Self>, started: Started<Handler>) -> Ending {
        match self.guarded(started.key, &span(&started.run), || self.begin_call(started)) {
            Ok(Called::Ended(ending)) | Err(ending) => ending,
            Ok(Called::Future(_)) => unreachable!("a plain function gives no future"),
        }
    }

    pub async fn call_async(self: &Arc<Self>, started: Started<Handler>) -> Ending {
        let (key, run, span) = (started.key, Arc::clone(&started.run), span(&started.run));
        let mut body = match self.guarded(key, &span, || self.begin_call(started)) {
            Ok(Called::Ended(ending)) | Err(ending) => return ending,
            Ok(Called::Future(body)) => body,
        };
        let mut dropped = pin!(run.until(ActiveRun::must_be_dropped));
        let ending = poll_fn(|task| match self.guarded(key, &span, || body.as_mut().poll(task)) {
            Ok(Poll::Ready(ending)) | Err(ending) => Poll::Ready(ending),
            Ok(Poll::Pending) => dropped.as_mut().poll(task).map(|()| Ending::Dropped),
        })
        .await;
        self.guarded(key, &span, || drop(body)).err().unwrap_or(ending)
    }

    #[inline]
    fn begin_call(self: &Arc<Self>, Started { run, handler, .. }: Started<Handler>) -> Called {
        let context = Context { run, scheduler: Scheduler { executor: Arc::clone(self) } };
        if self.reporter.vetoes(&context) {
            return Called::Ended(Ending::Vetoed);
        }
        if context.run.is_revoked() {
            return Called::Ended(Ending::Revoked);
        }
        self.reporter.fired(&context);
        handler.call(context)
    }

    #[inline]
    fn guarded<T>(&self, key: RunKey, span: &Span, user_code: impl FnOnce() -> T) -> Result<T, Ending> {
        let result =
            self.as_caller(Caller::Run(key), || catch_unwind(AssertUnwindSafe(|| span.in_scope(user_code))));
        result.map_err(|payload| Ending::Panic(Failure::from_panic(&*payload)))
    }
}

#[inline]
fn span(run: &ActiveRun) -> Span {
    tracing::info_span!(target: "scheduled", parent: None, "run", job = ?run.id.as_str(), slot = %time::timestamp(run.attempt.slot), attempt = run.attempt.number)
}

/// Ends a task's run even if its runtime shuts down and drops it.
struct Finisher {
    executor: Arc<Executor>,
    key: RunKey,
    ending: Option<Ending>,
}

impl Finisher {
    async fn run(mut self, started: Started<Handler>) {
        self.ending = Some(self.executor.call_async(started).await);
    }
}

impl Drop for Finisher {
    fn drop(&mut self) {
        if let Some(ending) = self.ending.take() {
            self.executor.change(|engine, now| engine.finish(self.key, ending, now));
        }
    }
}
