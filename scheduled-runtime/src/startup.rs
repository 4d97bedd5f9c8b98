//! From a [`Builder`] to a running scheduler.

use std::hash::{BuildHasher, RandomState};

use jiff::{Timestamp, tz::TimeZone};
use scheduled_cron::keys::{self, quoted};
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::{
    Builder, Error, JobStatus, Result, Scheduler, Simulation,
    config::{Settings, Sources},
    engine::{NewJob, Rules},
    executor::{Clocks, Executor, Reporter, UserRuntime},
    handler::Handler,
    log::say,
    registry,
    time::{self, Now},
    trigger::Rule,
};

/// Runs every `#[scheduled]` function in the program until SIGINT, SIGTERM or
/// [`shutdown`](Scheduler::shutdown). It is `Scheduler::builder().run()`.
///
/// ```no_run
/// use scheduled_runtime::{run_scheduled, scheduled};
///
/// #[scheduled(cron = "0 0 9 * * MON-FRI", zone = "Asia/Seoul")]
/// fn settle() {}
///
/// fn main() -> scheduled_runtime::Result<()> {
///     run_scheduled()
/// }
/// ```
///
/// # Errors
///
/// As for [`Builder::run`].
pub fn run_scheduled() -> Result<()> {
    Scheduler::builder().run()
}

/// [`run_scheduled`] as a future.
///
/// # Errors
///
/// As for [`Builder::run`].
pub async fn run_scheduled_async() -> Result<()> {
    Scheduler::builder().run_async().await
}

impl Builder {
    /// Starts the scheduler in the background. It installs no signal handler, and needs no job.
    ///
    /// Users' futures run on the caller's Tokio runtime, if there is one.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, a placeholder or a state is missing, two functions share an id, or the
    /// store cannot be opened. No job has run by then.
    pub fn start(self) -> Result<Scheduler> {
        self.launch(Handle::try_current().ok(), false)
    }

    /// Runs the scheduler until SIGINT, SIGTERM or [`shutdown`](Scheduler::shutdown), and then gives
    /// runs in progress `shutdown_timeout` to end. A second signal exits the process at once.
    ///
    /// # Errors
    ///
    /// As for [`start`](Self::start), and if the program has no `#[scheduled]` function.
    pub fn run(self) -> Result<()> {
        // This call blocks the only thread of a current-thread runtime.
        let runtime = Handle::try_current()
            .ok()
            .filter(|runtime| runtime.runtime_flavor() != RuntimeFlavor::CurrentThread);
        let stopped = self.launch(runtime.clone(), true)?.stopped();
        match runtime {
            Some(_) => tokio::task::block_in_place(|| stopped.wait()),
            None => stopped.wait(),
        }
    }

    /// [`run`](Self::run) as a future.
    ///
    /// # Errors
    ///
    /// As for `run`.
    pub async fn run_async(self) -> Result<()> {
        self.launch(Handle::try_current().ok(), true)?.stopped().await
    }

    /// The same scheduler on a simulated clock that starts at `start`. It has no store and no admin
    /// server, and reads neither the settings file nor the environment.
    ///
    /// # Errors
    ///
    /// As for [`start`](Self::start), and if `start` is outside 1970 to 2199.
    pub fn simulate(mut self, start: Timestamp) -> Result<Simulation> {
        let now = Now::at(time::nanos(keys::check_time(start).map_err(Error::config)?));
        self.entries.retain(|entry| !matches!(entry.path[0].as_str(), "store" | "admin"));
        let sources = Sources::only_builder(std::mem::take(&mut self.entries), &registry::declared_names())?;
        let mut settings = Settings::read(&sources)?;
        settings.zone.get_or_insert(TimeZone::UTC);
        let runs = Simulation::recorder();
        let builder = self.listener(runs.clone());
        let (scheduler, jobs) = builder.assemble(&sources, settings, Clocks::Simulated(now), None)?;
        scheduler.declare(&jobs)?;
        Ok(Simulation::new(scheduler, now, runs))
    }

    /// Opens the batch jobs alone, for a program that runs no scheduler. It reads the same settings,
    /// and runs no `#[scheduled]` function.
    ///
    /// # Errors
    ///
    /// If a setting or a batch job is wrong, or the store cannot be opened.
    #[cfg(feature = "batch")]
    pub fn open_batch(mut self) -> Result<crate::batch::Batch> {
        // A settings file that is shared with a service names jobs that this program does not have.
        let sources = Sources::all(self.config_file.as_deref(), std::mem::take(&mut self.entries), None)?;
        let (scheduler, _) =
            self.only([""; 0]).assemble(&sources, Settings::read(&sources)?, Clocks::real(), None)?;
        scheduler.executor.begin()?;
        Ok(scheduler.batch())
    }

    fn launch(mut self, runtime: Option<Handle>, in_foreground: bool) -> Result<Scheduler> {
        let names = registry::declared_names();
        if in_foreground && names.is_empty() {
            return Err(Error::config(
                "there is no `#[scheduled]` function to run\n\
                 if the jobs are in another crate, or in this package's `lib.rs`, it is not linked until something \
                 names it: add `use my_jobs as _;`, with that crate's name, next to `main`",
            ));
        }
        let sources =
            Sources::all(self.config_file.as_deref(), std::mem::take(&mut self.entries), Some(&names))?;
        let settings = Settings::read(&sources)?;
        let (scheduler, jobs) = self.assemble(&sources, settings.clone(), Clocks::real(), runtime)?;
        let started = scheduler.set_going(&settings, jobs, in_foreground);
        if started.is_err() {
            scheduler.shutdown();
        }
        started.map(|()| scheduler)
    }

    fn assemble(
        self,
        sources: &Sources,
        mut settings: Settings,
        clocks: Clocks,
        runtime: Option<Handle>,
    ) -> Result<(Scheduler, Vec<NewJob<Handler>>)> {
        settings.zone = self.zone.or(settings.zone);
        let rules = Rules {
            zone: settings.default_zone()?,
            misfire_threshold: time::length(settings.misfire_threshold),
            jitter_seed: if matches!(clocks, Clocks::Simulated(_)) {
                0
            } else {
                RandomState::new().hash_one(())
            },
        };
        let (jobs, handlers) = registry::declared_jobs(self.only.as_deref(), sources, &self.states)?;
        let reporter = Reporter::new(self.listeners, &handlers);
        let executor = Executor::new(&settings, rules, clocks, handlers, reporter, UserRuntime::new(runtime));
        #[cfg(feature = "batch")]
        crate::batch::Launcher::attach(&executor, self.batch_jobs, &settings)?;
        Ok((Scheduler { executor }, jobs))
    }
}

impl Scheduler {
    /// Whatever can fail comes before the first run.
    fn set_going(&self, settings: &Settings, jobs: Vec<NewJob<Handler>>, in_foreground: bool) -> Result<()> {
        #[cfg(feature = "admin")]
        let server = crate::admin::Server::bind(
            self,
            settings.admin_listen.as_deref(),
            settings.admin_token.as_deref(),
        )?;
        let ids: Vec<_> = jobs.iter().map(|job| job.id.clone()).collect();
        let (stored, local): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|job| settings.store.is_some() && !job.options.local);
        #[cfg(store)]
        let opened = settings
            .store
            .as_ref()
            .map(|url| crate::store::open(url, settings, &self.executor, stored))
            .transpose()?;
        #[cfg(not(store))]
        drop(stored);
        self.declare(&local)?;
        if in_foreground {
            self.shutdown_on_signal()?;
        }
        for id in ids {
            self.job(id).wait()?.inspect(announce);
        }
        #[cfg(feature = "admin")]
        server.map(crate::admin::Server::serve).transpose()?;
        self.executor.begin()?;
        #[cfg(store)]
        if let Some(opened) = opened {
            opened.begin();
        }
        Ok(())
    }

    fn declare(&self, jobs: &[NewJob<Handler>]) -> Result<()> {
        self.executor.change(|engine, now| engine.add_all(jobs, now))
    }
}

fn announce(job: &JobStatus) {
    let has_slots =
        job.triggers.iter().any(|trigger| !matches!(trigger.rule, Rule::OnDemand | Rule::Disabled));
    let next = match job.next_at {
        Some(slot) => format!("; next at {:.0}", slot),
        None if job.paused => "; paused".to_owned(),
        None if has_slots && job.running == 0 && job.retry_at.is_none() => "; no slot is left".to_owned(),
        None => String::new(),
    };
    say!(INFO, job = job.id, "job {}: {}{next}", quoted(&job.id), job.schedule());
}
