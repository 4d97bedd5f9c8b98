//! Launching, stopping and looking at executions.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use scheduled_cron::keys::{did_you_mean, quoted};

use super::{
    BatchJob, Execution, Parameters, SkippedItem, Status, Step,
    execution::SLOT,
    flow,
    repository::{Admission, Repository},
};
use crate::{
    Context, Error, ErrorKind, Reply, Result, Scheduler,
    config::Settings,
    data::Data,
    engine::ActiveRun,
    executor::{Executor, Guest},
    log::{one_line, say},
    reply::Responder,
    status::MAX_PAGE,
    system, time,
};

/// Each has two threads and may hold two connections.
const MOST_AT_ONCE: usize = 32;

/// A handle to the batch jobs, from [`Scheduler::batch`] or, with no scheduler running,
/// [`Builder::open_batch`](crate::Builder::open_batch). Each execution gets a thread of its own.
#[derive(Clone)]
pub struct Batch {
    scheduler: Scheduler,
    launcher: Arc<Launcher>,
}

pub(crate) struct Launcher {
    jobs: BTreeMap<String, Arc<BatchJob>>,
    repository: Repository,
    /// The executions of this process, by a serial number, with their ids once they have one.
    here: Mutex<HashMap<usize, (i64, StopSignal)>>,
}

#[derive(Clone, Default)]
pub(super) struct StopSignal {
    pub asked: Arc<AtomicBool>,
    /// The scheduled run that launched the execution.
    run: Option<Arc<ActiveRun>>,
}

impl StopSignal {
    pub fn is_raised(&self, scheduler: &Scheduler) -> bool {
        self.asked.load(Ordering::Relaxed)
            || self.run.as_ref().is_some_and(|run| run.notice_stop())
            || scheduler.executor.read(|engine, _| engine.is_stopping())
    }
}

impl Launcher {
    pub fn attach(executor: &Executor, jobs: Vec<BatchJob>, settings: &Settings) -> Result<()> {
        let mut by_name = BTreeMap::new();
        for job in jobs {
            let blame = |problem: &str| Error::config(format!("batch job {}: {problem}", quoted(&job.name)));
            job.check().map_err(|problem| blame(&problem))?;
            if by_name.contains_key(&job.name) {
                return Err(blame("two jobs have this name; rename one"));
            }
            by_name.insert(job.name.clone(), Arc::new(job));
        }
        let repository = Repository::open(settings, !by_name.is_empty())?;
        executor.batch.get_or_init(|| Arc::new(Self { jobs: by_name, repository, here: Mutex::default() }));
        Ok(())
    }

    fn here(&self) -> MutexGuard<'_, HashMap<usize, (i64, StopSignal)>> {
        system::lock(&self.here)
    }
}

impl Scheduler {
    /// The batch jobs that the builder was given.
    pub fn batch(&self) -> Batch {
        let launcher = self.executor.batch.get().and_then(|kept| Arc::clone(kept).downcast().ok());
        Batch { scheduler: self.clone(), launcher: launcher.expect("start-up attaches the launcher") }
    }
}

impl Context {
    /// Launches a batch job for this run's slot. A further attempt restarts it where it stopped, and
    /// whatever tells this run to stop also stops the execution.
    ///
    /// ```
    /// use scheduled_runtime::{Context, Result, batch::Execution, scheduled};
    ///
    /// #[scheduled(cron = "0 0 2 * * *", retries = 3)]
    /// fn nightly_import(context: Context) -> Result<Execution> {
    ///     context.launch("import").wait()
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Batch::launch`].
    pub fn launch(&self, job: &str) -> Reply<Execution> {
        self.launch_with(job, Parameters::new())
    }

    /// As [`launch`](Self::launch), with more parameters than `slot`. With a
    /// [new run id](Parameters::with_next_run_id), a further attempt is a new instance and starts over.
    ///
    /// # Errors
    ///
    /// As for [`Batch::launch`].
    pub fn launch_with(&self, job: &str, parameters: Parameters) -> Reply<Execution> {
        self.scheduler.batch().spawn(
            job,
            parameters.with(SLOT, self.scheduled_at()),
            Some(Arc::clone(&self.run)),
            true,
        )
    }
}

impl Batch {
    /// Runs an instance, and answers when it has ended. One that failed, was stopped or lost its
    /// process goes on from its last checkpoint. If that process has only just died, this waits for
    /// its lease to run out.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyRunning`] or [`ErrorKind::AlreadyComplete`] if the instance is refused,
    /// and [`ErrorKind::BatchFailed`] or [`ErrorKind::BatchStopped`] if it does not complete.
    pub fn launch(&self, job: &str, parameters: Parameters) -> Reply<Execution> {
        self.spawn(job, parameters, None, true)
    }

    /// As [`launch`](Self::launch), but answers as soon as the execution has begun. A later failure is logged.
    ///
    /// # Errors
    ///
    /// If the instance is refused.
    pub fn start(&self, job: &str, parameters: Parameters) -> Reply<Execution> {
        self.spawn(job, parameters, None, false)
    }

    /// Asks an execution to stop at its next commit. One on another node learns of it within a second.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownJob`] if there is no such execution.
    pub fn stop(&self, execution: i64) -> Reply<()> {
        self.launcher
            .here()
            .values()
            .filter(|(id, _)| *id == execution)
            .for_each(|(_, stop)| stop.asked.store(true, Ordering::Relaxed));
        self.launcher.repository.request_stop(execution)
    }

    /// Makes SIGINT and SIGTERM stop all executions at their next commit, as
    /// [`Scheduler::shutdown_on_signal`] does.
    ///
    /// # Errors
    ///
    /// If the system refuses the handlers.
    pub fn stop_on_signal(&self) -> Result<()> {
        self.scheduler.shutdown_on_signal()
    }

    /// The names of the jobs that this process has, sorted.
    pub fn jobs(&self) -> Vec<&str> {
        self.launcher.jobs.keys().map(String::as_str).collect()
    }

    /// One execution, of any node.
    pub fn execution(&self, id: i64) -> Reply<Option<Execution>> {
        self.launcher.repository.execution(id)
    }

    /// Up to `limit` executions, at most 1,000, newest first: of one job or all, and with ids below `before`.
    pub fn executions(&self, job: Option<&str>, before: Option<i64>, limit: usize) -> Reply<Vec<Execution>> {
        self.launcher.repository.executions(job, before.unwrap_or(i64::MAX), limit.min(MAX_PAGE))
    }

    /// Up to `limit` items, at most 1,000, from the `from`-th on, that an execution and those before
    /// it in its instance have skipped.
    pub fn skipped_items(&self, execution: i64, from: usize, limit: usize) -> Reply<Vec<SkippedItem>> {
        self.launcher.repository.skipped_items(execution, from, limit.min(MAX_PAGE))
    }

    fn spawn(
        &self,
        job: &str,
        parameters: Parameters,
        run: Option<Arc<ActiveRun>>,
        answers_at_end: bool,
    ) -> Reply<Execution> {
        let spawned =
            self.reserve(job, &parameters, StopSignal { asked: Arc::default(), run }).and_then(|seat| {
                let (responder, reply) = Reply::channel();
                let span = tracing::Span::current();
                let execute = move || span.in_scope(|| seat.execute(&parameters, responder, answers_at_end));
                system::spawn("batch", execute).map(|()| reply)
            });
        spawned.unwrap_or_else(|error| Err(error).into())
    }

    fn reserve(&self, name: &str, parameters: &Parameters, stop: StopSignal) -> Result<Seat> {
        let unknown = || {
            Error::new(
                ErrorKind::UnknownJob,
                format!("there is no batch job {}; {}", quoted(name), did_you_mean(name, &self.jobs())),
            )
        };
        let job = Arc::clone(self.launcher.jobs.get(name).ok_or_else(unknown)?);
        Data::encode(parameters)?;
        let guest = Guest::new(&self.scheduler.executor)?;
        let mut here = self.launcher.here();
        let busy = || {
            Error::new(
                ErrorKind::AlreadyRunning,
                format!(
                    "{MOST_AT_ONCE} batch executions are going in this process; launch it when one has ended"
                ),
            )
        };
        let number = (0..MOST_AT_ONCE).find(|number| !here.contains_key(number)).ok_or_else(busy)?;
        here.insert(number, (0, stop.clone()));
        Ok(Seat { batch: self.clone(), job, stop, number, _guest: guest })
    }
}

/// One execution's place in this process, which a shutdown waits for.
struct Seat {
    batch: Batch,
    job: Arc<BatchJob>,
    stop: StopSignal,
    number: usize,
    _guest: Guest,
}

impl Seat {
    fn execute(self, parameters: &Parameters, responder: Responder<Execution>, answers_at_end: bool) {
        let execution = match self.admit(parameters) {
            Ok(execution) if execution.status == Status::Running => execution,
            other => return responder.send(other),
        };
        self.batch.launcher.here().insert(self.number, (execution.id, self.stop.clone()));
        if answers_at_end {
            let result = self.run(execution);
            drop(self);
            responder.send(result);
        } else {
            responder.send(Ok(execution.clone()));
            if let Err(error) = self.run(execution) {
                say!(ERROR, "{}", one_line(&error));
            }
        }
    }

    /// Gives a new execution, or the complete one to a scheduled run that was cut short after it.
    fn admit(&self, parameters: &Parameters) -> Result<Execution> {
        let Batch { scheduler, launcher } = &self.batch;
        let mut first_lease = None;
        loop {
            let now = scheduler.executor.read(|_, now| time::timestamp(now.wall));
            match launcher.repository.admit(&self.job, parameters, now)? {
                Admission::Admitted(execution) => return Ok(execution),
                Admission::Complete(execution)
                    if self.stop.run.as_ref().is_some_and(|run| run.attempt.number > 1) =>
                {
                    return Ok(execution);
                }
                Admission::Complete(execution) => {
                    let fix = "launch it with other parameters, or give the job `allow_start_if_complete`";
                    return Err(describe(
                        &execution,
                        ErrorKind::AlreadyComplete,
                        &format!("is already complete; {fix}"),
                    ));
                }
                Admission::Leased(execution, until) => {
                    // A lease that is renewed has a living owner.
                    let is_here = launcher.here().values().any(|(id, _)| *id == execution.id);
                    if is_here
                        || until.is_none()
                        || *first_lease.get_or_insert(until) != until
                        || self.stop.is_raised(scheduler)
                    {
                        return Err(describe(
                            &execution,
                            ErrorKind::AlreadyRunning,
                            "is already running; wait for it, or stop it",
                        ));
                    }
                    std::thread::sleep(Duration::from_millis(100));
                }
            }
        }
    }

    fn run(&self, execution: Execution) -> Result<Execution> {
        let session = self.batch.launcher.repository.session(&execution, &self.stop)?;
        let step = Step {
            job: Arc::clone(&self.job),
            execution: execution.clone(),
            index: 0,
            session,
            stop: self.stop.clone(),
            scheduler: self.batch.scheduler.clone(),
            is_replaying: false,
            before_last_commit: Vec::new(),
        };
        const FIX: &str = "launch it again to go on from its last checkpoint";
        match flow::run(step) {
            Ok(ended) if ended.status == Status::Completed => Ok(ended),
            Ok(ended) if ended.status == Status::Stopped => {
                Err(describe(&ended, ErrorKind::BatchStopped, &format!("was stopped; {FIX}")))
            }
            Ok(ended) => Err(describe(
                &ended,
                ErrorKind::BatchFailed,
                &format!("failed: {}", ended.failure.as_deref().unwrap_or_default()),
            )),
            Err(error) => {
                Err(describe(&execution, ErrorKind::BatchFailed, &format!("could not go on: {error}; {FIX}")))
            }
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.batch.launcher.here().remove(&self.number);
    }
}

fn describe(execution: &Execution, kind: ErrorKind, what: &str) -> Error {
    let parameters = Some(execution.parameters.to_string())
        .filter(|text| !text.is_empty())
        .map(|text| format!(" with {}", quoted(&text)));
    Error::new(
        kind,
        format!(
            "batch job {}{} (execution {}) {what}",
            quoted(&execution.job),
            parameters.unwrap_or_default(),
            execution.id
        ),
    )
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("jobs", &self.jobs()).finish_non_exhaustive()
    }
}
