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
    engine::{ActiveRun, Ending, RunKey, Runnable, Started},
    handler::{Called, Handler},
    time,
};

impl Executor {
    pub(super) fn call(self: &Arc<Self>, started: Started<Handler>) -> Ending {
        if !started.handler.is_async_fn() {
            return self.call_plain(started);
        }
        match self.runtime.handle() {
            Ok(runtime) => runtime.block_on(self.call_async(started)),
            Err(error) => Ending::Error(Failure::from_error(&error)),
        }
    }

    #[inline]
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
    // With `tracing`'s `log` feature, which other crates turn on, even an unwanted span does work.
    if tracing::level_filters::LevelFilter::current() < tracing::Level::INFO {
        return Span::none();
    }
    tracing::info_span!(target: "scheduled", parent: None, "run", job = ?run.id.as_str(), slot = %time::timestamp(run.attempt.slot), attempt = run.attempt.number)
}
