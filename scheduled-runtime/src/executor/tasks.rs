//! Runs that are Tokio tasks. The lane's thread starts all that are due together, and while they
//! fill the lane each task goes on with the next, so that no thread is woken for each run.

use std::sync::Arc;

use super::Executor;
use crate::{
    Failure,
    engine::{Ending, LaneId, RunKey, Started},
    handler::Handler,
};

/// How many are started under one hold of the lock.
pub(super) const MOST_AT_ONCE: usize = 256;

impl Executor {
    pub(super) fn spawn_tasks(self: &Arc<Self>, runs: Vec<Started<Handler>>) {
        let tasks = runs.into_iter().map(|started| (Finisher::new(Arc::clone(self), started.key), started));
        match self.runtime.handle() {
            Ok(runtime) => {
                let runs: Vec<_> = tasks.map(|(finisher, started)| finisher.run(started)).collect();
                // From inside the runtime a spawn is a push on the worker's own queue.
                runtime.spawn(async { runs.into_iter().for_each(|run| drop(tokio::spawn(run))) });
            }
            Err(error) => tasks.for_each(|(mut finisher, _)| {
                finisher.ending = Some(Ending::Error(Failure::from_error(&error)))
            }),
        }
    }
}

/// Ends a task's run even if its runtime shuts down and drops it.
struct Finisher {
    executor: Arc<Executor>,
    key: RunKey,
    /// `None` once the run has been finished.
    ending: Option<Ending>,
}

impl Finisher {
    fn new(executor: Arc<Executor>, key: RunKey) -> Self {
        Self { executor, key, ending: Some(Ending::Dropped) }
    }

    async fn run(mut self, mut started: Started<Handler>) {
        loop {
            let ending = self.executor.call_async(started).await;
            self.ending = None;
            let next = self.executor.change(|engine, now| {
                engine.finish(self.key, ending, now);
                // Plain functions wait for the same room, and must get their chance at it.
                let others_wait = engine.wake(LaneId::TASK_THREADS).left(now).is_some_and(|left| left <= 0);
                // What a run has caused is reported before the next one starts.
                if others_wait || !engine.events.is_empty() {
                    None
                } else {
                    engine.start(LaneId::TOKIO_TASKS, now)
                }
            });
            let Some(next) = next else { return };
            (self.key, self.ending, started) = (next.key, Some(Ending::Dropped), next);
            // Other tasks get their turn even if no body ever waits.
            tokio::task::coop::consume_budget().await;
        }
    }
}

impl Drop for Finisher {
    fn drop(&mut self) {
        if let Some(ending) = self.ending.take() {
            self.executor.change(|engine, now| engine.finish(self.key, ending, now));
        }
    }
}
