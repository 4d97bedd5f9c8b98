//! The Tokio runtime for users' futures: the caller's, or else one made when first needed.

use std::sync::OnceLock;

use tokio::runtime::{EnterGuard, Handle, Runtime};

use crate::{Error, Result};

pub(crate) struct UserRuntime {
    callers: Option<Handle>,
    own: OnceLock<Result<Runtime>>,
}

impl UserRuntime {
    pub fn new(callers: Option<Handle>) -> Self {
        Self { callers, own: OnceLock::new() }
    }

    /// Lets plain functions call `tokio::spawn` and the like, as they could where the scheduler was started.
    pub(super) fn enter_callers(&self) -> Option<EnterGuard<'_>> {
        self.callers.as_ref().map(Handle::enter)
    }

    pub fn handle(&self) -> Result<&Handle> {
        self.callers.as_ref().map_or_else(|| self.own(), Ok)
    }

    /// A runtime that makes progress even while the caller's thread is blocked.
    pub fn own(&self) -> Result<&Handle> {
        let build = || {
            let runtime =
                tokio::runtime::Builder::new_multi_thread().thread_name("task-async").enable_all().build();
            runtime.map_err(|error| Error::system("start a Tokio runtime", &error))
        };
        self.own.get_or_init(build).as_ref().map(Runtime::handle).map_err(Error::clone)
    }
}

impl Drop for UserRuntime {
    fn drop(&mut self) {
        // A plain drop would block, and panic if the last handle goes inside a task.
        if let Some(Ok(runtime)) = self.own.take() {
            runtime.shutdown_background();
        }
    }
}
