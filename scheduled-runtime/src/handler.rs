//! Users' functions, with their types erased.

use std::{collections::BTreeMap, error::Error as StdError, pin::Pin, sync::Arc};

use scheduled_cron::keys::{did_you_mean, quoted};

use crate::{
    Context, Failure,
    engine::{Ending, Runnable},
    options::Options,
};

/// What a job's function may return: `()`, or a `Result` whose error converts to `Box<dyn Error>`,
/// as `std` errors, `anyhow::Error` and `String` do.
///
/// `Marker` only tells the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "a scheduled function cannot return `{Self}`",
    label = "return `()`, or a `Result` whose error converts to `Box<dyn std::error::Error>`"
)]
pub trait JobResult<Marker> {
    #[doc(hidden)]
    fn into_failure(self) -> Option<Failure>;
}

impl JobResult<()> for () {
    fn into_failure(self) -> Option<Failure> {
        None
    }
}

impl<T, E: Into<Box<dyn StdError>>> JobResult<[(); 1]> for Result<T, E> {
    fn into_failure(self) -> Option<Failure> {
        self.err().map(|error| Failure::from_error(&*error.into()))
    }
}

impl<T> JobResult<[(); 2]> for Result<T, Box<dyn StdError + Send + Sync>> {
    fn into_failure(self) -> Option<Failure> {
        self.err().map(|error| Failure::from_error(&*error))
    }
}

impl<T> JobResult<[(); 3]> for Result<T, Box<dyn StdError + Send>> {
    fn into_failure(self) -> Option<Failure> {
        self.err().map(|error| Failure::from_error(&*error))
    }
}

/// Names the type `!`, which a closure that only panics returns.
pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

impl JobResult<[(); 4]> for <fn() -> ! as Returns>::Output {
    fn into_failure(self) -> Option<Failure> {
        self
    }
}

fn ending<M>(result: impl JobResult<M>) -> Ending {
    result.into_failure().map_or(Ending::Returned, Ending::Error)
}

pub(crate) type Body = Pin<Box<dyn Future<Output = Ending> + Send>>;

pub(crate) enum Called {
    Ended(Ending),
    Future(Body),
}

trait Function: Send + Sync {
    fn call(&self, context: Context) -> Called;
    fn is_async(&self) -> bool;
    fn name(&self) -> Option<&'static str> {
        None
    }
}

struct Closure<F, const ASYNC: bool>(F);

impl<F: Fn(Context) -> Called + Send + Sync, const ASYNC: bool> Function for Closure<F, ASYNC> {
    fn call(&self, context: Context) -> Called {
        self.0(context)
    }

    fn is_async(&self) -> bool {
        ASYNC
    }
}

struct Named(&'static str, Handler);

impl Function for Named {
    fn call(&self, context: Context) -> Called {
        self.1.call(context)
    }

    fn is_async(&self) -> bool {
        self.1.is_async_fn()
    }

    fn name(&self) -> Option<&'static str> {
        Some(self.0)
    }
}

#[doc(hidden)]
#[derive(Clone)]
pub struct Handler(Arc<dyn Function>);

impl Handler {
    pub fn from_fn<R: JobResult<M>, M>(function: impl Fn(Context) -> R + Send + Sync + 'static) -> Self {
        Self(Arc::new(Closure::<_, false>(move |context| Called::Ended(ending(function(context))))))
    }

    pub fn from_async_fn<F, M>(function: impl Fn(Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: JobResult<M>> + Send + 'static,
    {
        Self(Arc::new(Closure::<_, true>(move |context| {
            let future = function(context);
            Called::Future(Box::pin(async move { ending(future.await) }))
        })))
    }

    pub(crate) fn named(self, name: &'static str) -> Self {
        Self(Arc::new(Named(name, self)))
    }

    pub(crate) fn call(&self, context: Context) -> Called {
        self.0.call(context)
    }
}

impl Runnable for Handler {
    fn name(&self) -> Option<&'static str> {
        self.0.name()
    }

    fn is_async_fn(&self) -> bool {
        self.0.is_async()
    }
}

/// The functions that jobs can name, each with the options that those jobs inherit.
pub(crate) struct Handlers(pub BTreeMap<&'static str, (Handler, Options)>);

impl Handlers {
    pub fn get(&self, name: &str) -> Result<&(Handler, Options), String> {
        self.0.get(name).ok_or_else(|| {
            let names: Vec<_> = self.0.keys().collect();
            format!(
                "there is no handler {}, which must be a `#[scheduled]` function; {}",
                quoted(name),
                did_you_mean(name, &names)
            )
        })
    }
}
