use std::{fmt, time::Duration};

use scheduled_cron::keys::{self, Keys, MAX_TRIGGERS, Misfire};
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    Context, Error, ErrorKind, JobResult, Result, Trigger,
    data::Data,
    engine::NewJob,
    handler::{Handler, Handlers},
    options::Options,
};

/// A job to [add](crate::Scheduler::add) while the program runs. Its methods match the keys of
/// [`#[scheduled]`](macro@crate::scheduled), and are checked when the job is added.
///
/// ```standalone_crate
/// use std::time::Duration;
/// use scheduled_runtime::{Context, Job, Scheduler, Trigger};
///
/// let scheduler = Scheduler::builder().start()?;
/// let job = Job::from_fn("ping/eu", Trigger::cron("*/30 * * * * *")?, |context: Context| {
///     println!("pinging {}", context.data::<String>()?);
///     Ok::<_, scheduled_runtime::Error>(())
/// });
/// scheduler.add(job.data("eu-west").retries(3).timeout(Duration::from_secs(5))).wait()?;
/// # Ok::<(), scheduled_runtime::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a job does nothing until it is added to a scheduler"]
pub struct Job {
    id: SmolStr,
    source: Source,
    trigger: Trigger,
    more_triggers: Vec<Trigger>,
    keys: Option<Box<Keys>>,
    data: Result<Option<Data>>,
}

#[derive(Clone)]
enum Source {
    Closure(Handler),
    Named(SmolStr),
}

impl Job {
    /// Runs a closure. It lives in this process, so with a store it must be [`local`](Self::local).
    pub fn from_fn<R: JobResult<M>, M>(
        id: impl AsRef<str>,
        trigger: Trigger,
        function: impl Fn(Context) -> R + Send + Sync + 'static,
    ) -> Self {
        Self::new(id.as_ref(), trigger, Source::Closure(Handler::from_fn(function)))
    }

    /// As [`from_fn`](Self::from_fn), for a closure that returns a future.
    pub fn from_async_fn<F, M>(
        id: impl AsRef<str>,
        trigger: Trigger,
        function: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: JobResult<M>> + Send + 'static,
    {
        Self::new(id.as_ref(), trigger, Source::Closure(Handler::from_async_fn(function)))
    }

    /// Runs the `#[scheduled]` function of that name, with all its keys but the schedule.
    pub fn from_handler(id: impl AsRef<str>, trigger: Trigger, handler: impl AsRef<str>) -> Self {
        Self::new(id.as_ref(), trigger, Source::Named(SmolStr::new(handler)))
    }

    fn new(id: &str, trigger: Trigger, source: Source) -> Self {
        Self { id: id.into(), source, trigger, more_triggers: Vec::new(), keys: None, data: Ok(None) }
    }

    /// A further trigger, up to 32 in all. Slots that coincide run once.
    pub fn also(mut self, trigger: Trigger) -> Self {
        self.more_triggers.push(trigger);
        self
    }

    /// What [`Context::data`] reads: anything that is at most 1 MiB as JSON.
    pub fn data<T: Serialize + ?Sized>(self, data: &T) -> Self {
        Self { data: Data::encode(data), ..self }
    }

    /// Lets runs overlap, off the scheduler's threads.
    #[doc(alias = "overlap")]
    pub fn r#async(self) -> Self {
        self.key(|keys| keys.overlap = Some(true))
    }

    /// With `async`: how many runs may go at once. The default is 32.
    pub fn max_concurrent(self, runs: u32) -> Self {
        self.key(|keys| keys.max_concurrent = Some(runs))
    }

    /// Runs on a named pool.
    pub fn pool(self, name: impl Into<String>) -> Self {
        self.key(|keys| keys.pool = Some(name.into()))
    }

    /// What to do about missed slots.
    pub fn misfire(self, policy: Misfire) -> Self {
        self.key(|keys| keys.misfire = Some(policy))
    }

    /// Delays each slot by a random time of up to this much, and never past the slot after.
    pub fn jitter(self, most: Duration) -> Self {
        self.key(|keys| keys.jitter = Some(most))
    }

    /// After this long a future is dropped, and a plain function sees [`Context::is_cancelled`].
    pub fn timeout(self, limit: Duration) -> Self {
        self.key(|keys| keys.timeout = Some(limit))
    }

    /// How many more attempts follow an error, a panic or a timeout.
    pub fn retries(self, retries: u32) -> Self {
        self.key(|keys| keys.retries = Some(retries))
    }

    /// The wait before the first retry, which then doubles up to an hour. The default is a second.
    pub fn retry_backoff(self, first_wait: Duration) -> Self {
        self.key(|keys| keys.retry_backoff = Some(first_wait))
    }

    /// Keeps the job in this process, and out of the store.
    pub fn local(self) -> Self {
        self.key(|keys| keys.local = Some(true))
    }

    /// With a store: whether a run that a crash cut short runs again. By default it does.
    pub fn recover(self, recover: bool) -> Self {
        self.key(|keys| keys.recover = Some(recover))
    }

    pub(crate) fn key(mut self, set: impl FnOnce(&mut Keys)) -> Self {
        set(self.keys.get_or_insert_default());
        self
    }

    pub(crate) fn check(self, handlers: &Handlers) -> Result<NewJob<Handler>> {
        let id = self.id;
        keys::check_id(&id).map_err(|problem| Error::of_job(ErrorKind::InvalidId, &id, problem))?;
        let (handler, options) = match self.source {
            Source::Closure(handler) => (handler, Options::default()),
            Source::Named(name) => handlers
                .get(&name)
                .map_err(|problem| Error::of_job(ErrorKind::UnknownHandler, &id, problem))?
                .clone(),
        };
        let options = match self.keys {
            Some(keys) => {
                options.with(&keys).map_err(|problem| Error::of_job(ErrorKind::InvalidJob, &id, problem))?
            }
            None => options,
        };
        if self.more_triggers.len() >= MAX_TRIGGERS {
            let problem = format!("a job has at most {MAX_TRIGGERS} triggers; join some with cron lists");
            return Err(Error::of_job(ErrorKind::InvalidSchedule, &id, problem));
        }
        for trigger in std::iter::once(&self.trigger).chain(&self.more_triggers) {
            trigger.check().map_err(|problem| Error::of_job(ErrorKind::InvalidSchedule, &id, problem))?;
        }
        let data = self.data.map_err(|error| Error::of_job(error.kind(), &id, error))?;
        Ok(NewJob {
            id,
            handler,
            trigger: self.trigger,
            more_triggers: self.more_triggers,
            options,
            data,
            declared: false,
        })
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("id", &self.id).field("trigger", &self.trigger).finish_non_exhaustive()
    }
}
