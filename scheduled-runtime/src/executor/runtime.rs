//! The Tokio runtime for users' futures: the caller's, or else one made when first needed.

use tokio::runtime::{EnterGuard, Handle};

use crate::{Result, system::LazyRuntime};

pub(crate) struct UserRuntime {
    callers: Option<Handle>,
    /// It makes progress even while the caller's thread is blocked.
    pub own: LazyRuntime,
}

impl UserRuntime {
    pub fn new(callers: Option<Handle>) -> Self {
        Self { callers, own: LazyRuntime::new("task-async", None) }
    }

    /// Lets plain functions call `tokio::spawn` and the like, as they could where the scheduler was started.
    pub(super) fn enter_callers(&self) -> Option<EnterGuard<'_>> {
        self.callers.as_ref().map(Handle::enter)
    }

    pub fn handle(&self) -> Result<&Handle> {
        self.callers.as_ref().map_or_else(|| self.own.handle(), Ok)
    }
}
