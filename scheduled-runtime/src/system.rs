//! Threads, locks and Tokio runtimes, as every part of the crate wants them.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Error, Result};

pub(crate) fn spawn(name: impl Into<String>, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().name(name.into()).spawn(work);
    thread.map(drop).map_err(|error| Error::system("start a thread", &error))
}

/// One panic must not stop every job, so poison is ignored.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn build(builder: &mut Builder) -> Result<Runtime> {
    builder.enable_all().build().map_err(|error| Error::system("start a Tokio runtime", &error))
}

/// Starts a thread with a runtime for the scheduler's own I/O, which never goes on the caller's.
/// This returns once `open` has, and the thread goes on with `serve`.
pub(crate) fn spawn_io<T>(
    name: &str,
    open: impl AsyncFnOnce() -> Result<T> + Send + 'static,
    serve: impl FnOnce(T, &Runtime) + Send + 'static,
) -> Result<()> {
    let (ready, reply) = crate::Reply::channel();
    spawn(name, move || {
        let opened = build(&mut Builder::new_current_thread())
            .and_then(|runtime| Ok((runtime.block_on(open())?, runtime)));
        ready.send(opened.as_ref().map(drop).map_err(Error::clone));
        if let Ok((opened, runtime)) = opened {
            let _context = runtime.enter();
            serve(opened, &runtime);
        }
    })?;
    reply.wait()
}

/// A runtime whose threads start when it is first needed.
pub(crate) struct LazyRuntime {
    thread_name: &'static str,
    /// `None` for one a core.
    threads: Option<usize>,
    runtime: OnceLock<Result<Runtime>>,
}

impl LazyRuntime {
    pub fn new(thread_name: &'static str, threads: Option<usize>) -> Self {
        Self { thread_name, threads, runtime: OnceLock::new() }
    }

    pub fn handle(&self) -> Result<&Handle> {
        let start = || {
            let mut builder = Builder::new_multi_thread();
            if let Some(threads) = self.threads {
                builder.worker_threads(threads);
            }
            build(builder.thread_name(self.thread_name))
        };
        self.runtime.get_or_init(start).as_ref().map(Runtime::handle).map_err(Error::clone)
    }
}

impl Drop for LazyRuntime {
    fn drop(&mut self) {
        // A plain drop would block, and panic if the last handle goes inside a task.
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
