use std::{fmt, sync::Arc};

use jiff::{Timestamp, tz::TimeZone};
use scheduled_cron::keys;
use serde::Serialize;

use crate::{
    Activity, Builder, Error, ErrorKind, Job, JobPage, JobQuery, JobStatus, Listener, Node, Reply, Result,
    Run, Trigger, Update,
    data::Data,
    engine::{Edit, Snapshot},
    executor::{Executor, Store, signals},
    status::MAX_PAGE,
    time,
};

/// A handle to a running scheduler. Clones are cheap, and dropping them all stops nothing.
///
/// Every call may be made from any thread, task, job or listener. It gives a [`Reply`], to
/// `.await` or to [`wait`](Reply::wait) for. Calls on an id that no job has fail with
/// [`ErrorKind::UnknownJob`], and changes after a shutdown with [`ErrorKind::ShutDown`].
///
/// ```standalone_crate
/// use std::time::Duration;
/// use scheduled_runtime::{Job, Scheduler, Trigger};
///
/// let scheduler = Scheduler::builder().pool_size(5).start()?;
/// scheduler.add(Job::from_fn("tick", Trigger::cron("*/2 * * * * *")?, |_| println!("tick"))).wait()?;
/// scheduler.reschedule("tick", Trigger::fixed_rate(Duration::from_secs(5)).times(20)).wait()?;
/// scheduler.pause("tick").wait()?;
/// assert!(scheduler.job("tick").wait()?.is_some_and(|job| job.paused));
/// scheduler.shutdown().wait()?;
/// # Ok::<(), scheduled_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Scheduler {
    pub(crate) executor: Arc<Executor>,
}

impl Scheduler {
    /// Begins to set a scheduler up.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Adds a job. It is dropped after its last slot, unless that run failed.
    ///
    /// # Errors
    ///
    /// If the id is taken, or the id, handler, schedule, data or another key is wrong.
    pub fn add(&self, job: Job) -> Reply<()> {
        self.put(job, false)
    }

    /// Adds a job, or overwrites the one with its id. A pause and the counts of runs stay.
    ///
    /// # Errors
    ///
    /// As for [`add`](Self::add), but the id may be taken.
    pub fn replace(&self, job: Job) -> Reply<()> {
        self.put(job, true)
    }

    fn put(&self, job: Job, replace: bool) -> Reply<()> {
        let job = match job.check(&self.executor.handlers) {
            Ok(job) => job,
            Err(error) => return Err(error).into(),
        };
        if let Some(store) = self.executor.store.get() {
            return if replace {
                store.replace(&self.executor, job)
            } else {
                store.add_all(&self.executor, vec![job])
            };
        }
        self.executor.change(|engine, now| engine.put(&job, replace, now)).into()
    }

    /// Adds all the jobs, or none.
    ///
    /// # Errors
    ///
    /// The first that [`add`](Self::add) would give. With a store, also if some jobs are local
    /// and some not, since those cannot be added as one.
    pub fn add_all(&self, jobs: impl IntoIterator<Item = Job>) -> Reply<()> {
        let jobs: Result<Vec<_>> = jobs.into_iter().map(|job| job.check(&self.executor.handlers)).collect();
        if let Some(store) = self.executor.store.get() {
            return jobs.map_or_else(|error| Err(error).into(), |jobs| store.add_all(&self.executor, jobs));
        }
        jobs.and_then(|jobs| self.executor.change(|engine, now| engine.add_all(&jobs, now))).into()
    }

    /// Replaces all the job's triggers, and drops its waiting retries. Once this has answered, no
    /// run of the old schedule starts.
    ///
    /// # Errors
    ///
    /// If the trigger is wrong or has no slot to come.
    pub fn reschedule(&self, id: impl AsRef<str>, trigger: Trigger) -> Reply<()> {
        let id = id.as_ref();
        let checked =
            trigger.check().map_err(|problem| Error::of_job(ErrorKind::InvalidSchedule, id, problem));
        self.edit(id, checked.map(|()| Edit::Reschedule(trigger)))
    }

    /// Once this has answered, no slot or retry starts until [`resume`](Self::resume). A run in
    /// progress goes on.
    pub fn pause(&self, id: impl AsRef<str>) -> Reply<()> {
        self.edit(id.as_ref(), Ok(Edit::Pause))
    }

    /// Goes on from now, with no backlog. A one-off time that has passed is a missed slot.
    pub fn resume(&self, id: impl AsRef<str>) -> Reply<()> {
        self.edit(id.as_ref(), Ok(Edit::Resume))
    }

    /// Asks for a run as soon as a thread is free, whatever the schedule, a pause or `times` say.
    /// The reply does not wait for the run.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyRunning`] if the run would overlap another, beyond what `async` allows.
    pub fn run_now(&self, id: impl AsRef<str>) -> Reply<()> {
        self.edit(id.as_ref(), Ok(Edit::Run(None)))
    }

    /// As [`run_now`](Self::run_now), but the run sees `slot` as its
    /// [`scheduled_at`](crate::Context::scheduled_at). This redoes last night.
    ///
    /// # Errors
    ///
    /// As for `run_now`, and if `slot` is outside 1970 to 2199.
    pub fn run_for(&self, id: impl AsRef<str>, slot: Timestamp) -> Reply<()> {
        let id = id.as_ref();
        let slot =
            keys::check_time(slot).map_err(|problem| Error::of_job(ErrorKind::InvalidSchedule, id, problem));
        self.edit(id, slot.map(|slot| Edit::Run(Some(time::nanos(slot)))))
    }

    /// Tells the job's runs in progress to [stop](crate::Context::is_cancelled), and drops its
    /// waiting retries. The schedule goes on.
    pub fn cancel(&self, id: impl AsRef<str>) -> Reply<()> {
        self.edit(id.as_ref(), Ok(Edit::Cancel))
    }

    /// Removes the job. A run in progress goes on, and its history stays. A declared job is back
    /// at the next start; `enabled = false` in the settings turns it off for good.
    pub fn remove(&self, id: impl AsRef<str>) -> Reply<()> {
        self.edit(id.as_ref(), Ok(Edit::Remove))
    }

    /// Sets the job's data. This wins over whatever a run in progress sets.
    ///
    /// # Errors
    ///
    /// If the value cannot be written as JSON, or is over 1 MiB or 100 levels deep as such.
    pub fn set_data<T: Serialize + ?Sized>(&self, id: impl AsRef<str>, data: &T) -> Reply<()> {
        let id = id.as_ref();
        let data = Data::encode(data).map_err(|error| Error::of_job(error.kind(), id, error));
        self.edit(id, data.map(Edit::SetData))
    }

    /// Makes several changes to a job at once, or none.
    ///
    /// # Errors
    ///
    /// Those of the calls that it stands for.
    pub fn update(&self, id: impl AsRef<str>, update: Update) -> Reply<()> {
        self.edit(id.as_ref(), update.check(id.as_ref()))
    }

    fn edit(&self, id: &str, edit: Result<Edit>) -> Reply<()> {
        if let Some(store) = self.store_of(id) {
            return edit.map_or_else(|error| Err(error).into(), |edit| store.edit(&self.executor, id, edit));
        }
        edit.and_then(|edit| self.executor.change(|engine, now| engine.edit(id, edit, now))).into()
    }

    /// The job's status, or `None` if there is no such job.
    pub fn job(&self, id: impl AsRef<str>) -> Reply<Option<JobStatus>> {
        if let Some(store) = self.store_of(id.as_ref()) {
            return store.job(id.as_ref());
        }
        Ok(self.executor.read(|engine, now| engine.job(id.as_ref(), now)).map(Snapshot::into_status)).into()
    }

    /// One page of jobs.
    pub fn jobs(&self, query: JobQuery) -> Reply<JobPage> {
        let local = self.local_jobs(&query);
        if let Some(store) = self.executor.store.get() {
            return store.jobs(query, local);
        }
        Ok(JobPage::new(local, query.limit)).into()
    }

    fn local_jobs(&self, query: &JobQuery) -> Vec<JobStatus> {
        let mut found = Vec::new();
        let mut after = Some(query.after.as_str().into());
        while let Some::<smol_str::SmolStr>(id) = after {
            after = self.executor.read(|engine, now| engine.scan(query, &id, &mut found, now));
        }
        found
            .into_iter()
            .map(|Snapshot(status, data)| {
                Snapshot(status, data.filter(|data| data.0.len() <= query.most_data)).into_status()
            })
            .collect()
    }

    /// The job's latest attempts, newest first: at most `limit`, and never over 1,000. History
    /// outlives its job, and an id that never ran has none.
    pub fn history(&self, id: impl AsRef<str>, limit: usize) -> Reply<Vec<Run>> {
        let (id, limit) = (id.as_ref(), limit.min(MAX_PAGE));
        let local = self.executor.read(|engine, now| engine.history(Some(id), limit, now));
        if let Some(store) = self.store_of(id) {
            return store.history(id, limit, local);
        }
        Ok(local).into()
    }

    /// The runs in progress, and up to `limit` each of the latest runs and the jobs due soonest.
    pub fn activity(&self, limit: usize) -> Reply<Activity> {
        let limit = limit.min(MAX_PAGE);
        let local = self.executor.read(|engine, now| engine.activity(limit, now));
        if let Some(store) = self.executor.store.get() {
            return store.activity(limit, local);
        }
        Ok(local).into()
    }

    /// The processes on the store, with those that died in the last hour. Without a store there are none.
    pub fn nodes(&self) -> Reply<Vec<Node>> {
        if let Some(store) = self.executor.store.get() {
            return store.nodes();
        }
        Ok(Vec::new()).into()
    }

    /// Whether the scheduler is running and, if it has a store, its latest contact with that went well.
    pub fn is_healthy(&self) -> bool {
        if self.executor.store.get().is_some_and(|store| !store.is_up()) {
            return false;
        }
        !self.executor.read(|engine, _| engine.is_stopping())
    }

    /// The store, unless a local job has this id.
    fn store_of(&self, id: &str) -> Option<&dyn Store> {
        self.executor
            .store
            .get()
            .map(Box::as_ref)
            .filter(|_| !self.executor.read(|engine, _| engine.contains(id)))
    }

    /// Adds a listener, which hears what happens from now on.
    pub fn add_listener(&self, listener: impl Listener) {
        self.executor.reporter.add_listener(Box::new(listener));
        self.executor.change(|engine, _| engine.reports_successes = true);
    }

    /// The names that [`Job::from_handler`] takes, sorted.
    pub fn handlers(&self) -> Vec<&'static str> {
        self.executor.handlers.0.keys().copied().collect()
    }

    /// The zone of cron expressions that name none.
    pub fn zone(&self) -> &TimeZone {
        &self.executor.rules.zone
    }

    /// Starts no more runs, and tells those in progress to stop. The reply comes when they have
    /// ended, or after `shutdown_timeout`, when those left are logged as interrupted. It never waits
    /// for the run or listener that calls it.
    pub fn shutdown(&self) -> Reply<()> {
        self.executor.shut_down()
    }

    /// Makes SIGINT and SIGTERM shut this scheduler down, as they do under [`Builder::run`]. A
    /// second signal exits the process at once.
    ///
    /// # Errors
    ///
    /// If the system refuses the handlers.
    pub fn shutdown_on_signal(&self) -> Result<()> {
        signals::shut_down_on_signal(&self.executor)
    }

    /// Answers once a shutdown, whoever asks for it, is complete.
    pub fn stopped(&self) -> Reply<()> {
        self.executor.stopped()
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").finish_non_exhaustive()
    }
}
