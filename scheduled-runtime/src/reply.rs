use std::{
    fmt,
    pin::Pin,
    task::{self, Poll},
};

use tokio::sync::oneshot;

use crate::{
    Error, Result,
    log::{one_line, say},
};

/// The answer to a call on a [`Scheduler`](crate::Scheduler): `.await` it, or [`wait`](Self::wait).
///
/// The call is made whether or not anyone asks for the answer. An error that nobody reads is logged.
pub struct Reply<T>(Option<Answer<T>>);

enum Answer<T> {
    Ready(Result<T>),
    Coming(oneshot::Receiver<Reply<T>>),
}

/// Where the answer to a [`Reply`] is given.
pub(crate) struct Responder<T>(oneshot::Sender<Reply<T>>);

impl<T> Responder<T> {
    pub fn send(self, result: Result<T>) {
        // If nobody is left to read it, dropping it logs an error.
        drop(self.0.send(result.into()));
    }
}

impl<T> Reply<T> {
    pub(crate) fn channel() -> (Responder<T>, Self) {
        let (sender, receiver) = oneshot::channel();
        (Responder(sender), Self(Some(Answer::Coming(receiver))))
    }

    /// Blocks until the answer is there. This is safe on any thread, a Tokio runtime's included.
    ///
    /// # Errors
    ///
    /// Those of the call.
    pub fn wait(mut self) -> Result<T> {
        match self.0.take_if(|answer| matches!(answer, Answer::Ready(_))) {
            Some(Answer::Ready(result)) => result,
            // Tokio would ask a task that is out of budget to yield, which a blocked thread cannot.
            _ => pollster::block_on(tokio::task::coop::unconstrained(self)),
        }
    }
}

impl<T> From<Result<T>> for Reply<T> {
    fn from(result: Result<T>) -> Self {
        Self(Some(Answer::Ready(result)))
    }
}

impl<T> Unpin for Reply<T> {}

impl<T> Future for Reply<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<T>> {
        if let Some(Answer::Coming(receiver)) = &mut self.0 {
            *self = task::ready!(Pin::new(receiver).poll(context))
                .unwrap_or_else(|_| Err(Error::shut_down()).into());
        }
        match self.0.take() {
            Some(Answer::Ready(result)) => Poll::Ready(result),
            _ => panic!("a reply was polled after it had answered"),
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        if let Some(Answer::Ready(Err(error))) = &self.0 {
            say!(ERROR, "a call failed, and its reply was not read: {}", one_line(error));
        }
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}
