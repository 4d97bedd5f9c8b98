use std::{error::Error as StdError, fmt};

use crate::Failure;

/// A result inside a step.
pub type StepResult<T = ()> = Result<T, StepError>;

/// What went wrong inside a step. `?` makes one from any error, `anyhow`'s and text included.
pub struct StepError {
    cause: Box<dyn StdError + Send + Sync>,
    /// Where it happened, outermost first.
    context: Vec<String>,
    is_fatal: bool,
}

impl StepError {
    /// An error that is not an item's fault, such as a full disk, so that no item is skipped for it.
    /// It may still be retried.
    pub fn fatal(cause: impl Into<Self>) -> Self {
        Self { is_fatal: true, ..cause.into() }
    }

    /// The error that this was made from, if it is an `E`.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.cause.downcast_ref()
    }

    /// A database that is down refuses every item, and none of them is to blame.
    pub(super) fn may_be_skipped(&self) -> bool {
        !self.is_fatal && !self.downcast_ref::<crate::Error>().is_some_and(crate::Error::is_outage)
    }

    pub(super) fn at(mut self, place: impl fmt::Display) -> Self {
        self.context.insert(0, place.to_string());
        self
    }
}

/// A stop came while a retry was waiting. The chunk is rolled back, and nothing has failed.
#[derive(Debug)]
pub(super) struct Stopped;

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the execution was stopped")
    }
}

impl StdError for Stopped {}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for StepError {
    fn from(cause: E) -> Self {
        Self { cause: cause.into(), context: Vec::new(), is_fatal: false }
    }
}

/// With all its causes.
impl fmt::Display for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.context.iter().try_for_each(|place| write!(f, "{place}: "))?;
        Failure::from_error(&*self.cause).fmt(f)
    }
}

impl fmt::Debug for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
