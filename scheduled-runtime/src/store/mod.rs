//! Jobs in a database, which is all the coordination that a cluster has.
//!
//! A job is one row. To do anything with it, a node locks the row, rebuilds the engine's
//! [`Agenda`](crate::engine::Agenda) from it, applies the engine's own rules on the database's clock,
//! and writes it back. A run is a lease in that row. One thread [claims](claimer) and another
//! [serves calls](desk).

mod chores;
mod claimer;
mod desk;
mod edits;
mod format;
mod member;
mod nodes;
mod reads;
mod row;
mod tables;
mod turn;

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering, mpsc},
};

use self::{claimer::Claimer, desk::Desk, edits::Taken, member::Member};
use crate::{
    Activity, Error, ErrorKind, JobPage, JobQuery, JobStatus, Node, Reply, Result, Run,
    config::Settings,
    engine::{Edit, NewJob, Runnable},
    executor::{Executor, Hold, Store},
    handler::Handler,
    sql::{Database, Purpose, within},
    system,
    time::{self, Nanos},
};

/// A store whose node claims nothing yet.
pub(crate) struct Opened(mpsc::Sender<()>);

impl Opened {
    pub fn begin(self) {
        // The thread that waits for this ends only after it.
        let _ = self.0.send(());
    }
}

/// Connects, migrates and writes the declared jobs.
pub(crate) fn open(
    url: &str,
    settings: &Settings,
    executor: &Arc<Executor>,
    declared: Vec<NewJob<Handler>>,
) -> Result<Opened> {
    check(executor, &declared)?;
    let (bell, rings) = mpsc::sync_channel(1);
    let member = Arc::new(Member::new(settings, executor, bell)?);
    let purpose = Purpose::store(settings.lease);
    let desk =
        Desk::open(url.to_owned(), purpose, settings.migrate, Arc::clone(&member), executor.stopped())?;
    let store = SqlStore { member: Arc::clone(&member), desk };
    store.put_all(executor, declared, Taken::Redeclare).wait()?;
    executor.store.get_or_init(|| Box::new(store));

    let (go, signal) = mpsc::channel();
    let (url, hold) = (url.to_owned(), Hold::new(executor));
    let connect = async move || Database::open(&url, purpose, 2, false).await;
    system::spawn_io("scheduled-claim", connect, move |database, runtime| {
        // A start-up that fails drops the sender, and shuts down, so the claimer only leaves.
        while signal.recv().is_err() && !hold.executor().read(|engine, _| engine.is_stopping()) {
            let _ = rings.recv();
        }
        Claimer::new(member, Arc::clone(hold.executor()), database).run(runtime, &rings);
    })?;
    Ok(Opened(go))
}

struct SqlStore {
    member: Arc<Member>,
    desk: Desk,
}

impl SqlStore {
    fn put_all(&self, executor: &Arc<Executor>, jobs: Vec<NewJob<Handler>>, taken: Taken) -> Reply<()> {
        let extra_time = jobs.len() as Nanos * time::SECOND / 1000;
        self.desk.write(executor, extra_time, move |link, member| {
            Box::pin(async move { edits::put(link, member, &jobs, taken).await })
        })
    }
}

impl Store for SqlStore {
    fn ring(&self) {
        self.member.ring();
    }

    fn replace(&self, executor: &Arc<Executor>, job: NewJob<Handler>) -> Reply<()> {
        let is_local = executor.read(|engine, _| engine.contains(&job.id));
        let checked = match job.options.local {
            true if is_local => return executor.change(|engine, now| engine.put(&job, true, now)).into(),
            true => return self.add_all(executor, vec![job]),
            false => check(executor, std::slice::from_ref(&job)),
        };
        checked.map_or_else(|error| Err(error).into(), |()| self.put_all(executor, vec![job], Taken::Replace))
    }

    fn is_up(&self) -> bool {
        self.member.is_up.load(Ordering::Relaxed)
    }

    fn add_all(&self, executor: &Arc<Executor>, jobs: Vec<NewJob<Handler>>) -> Reply<()> {
        // A local job never waits for the store, so only declared ids are known to be taken there.
        if jobs.iter().all(|job| job.options.local) {
            let declared = jobs.iter().find(|job| self.member.handlers.contains_key(job.id.as_str()));
            return declared
                .map_or_else(
                    || executor.change(|engine, now| engine.add_all(&jobs, now)),
                    |job| Err(Error::duplicate_job(&job.id)),
                )
                .into();
        }
        check(executor, &jobs)
            .map_or_else(|error| Err(error).into(), |()| self.put_all(executor, jobs, Taken::Refuse))
    }

    fn edit(&self, executor: &Arc<Executor>, id: &str, edit: Edit) -> Reply<()> {
        let id = id.to_owned();
        self.desk.write(executor, 0, move |link, member| {
            Box::pin(async move { edits::edit(link, member, &id, edit).await })
        })
    }

    fn job(&self, id: &str) -> Reply<Option<JobStatus>> {
        let id = id.to_owned();
        self.desk.read(move |link, member| Box::pin(async move { reads::job(link, member, &id).await }))
    }

    fn jobs(&self, query: JobQuery, local: Vec<JobStatus>) -> Reply<JobPage> {
        self.desk.read(move |link, member| Box::pin(reads::jobs(link, member, query, local)))
    }

    fn history(&self, id: &str, most: usize, local: Vec<Run>) -> Reply<Vec<Run>> {
        let id = id.to_owned();
        self.desk.read(move |link, _| {
            Box::pin(async move {
                let mut runs = [tables::history(link, &id, most).await?, local].concat();
                runs.sort_by_key(|run| std::cmp::Reverse(run.finished_at));
                runs.truncate(most);
                Ok(runs)
            })
        })
    }

    fn activity(&self, most: usize, local: Activity) -> Reply<Activity> {
        self.desk.read(move |link, member| Box::pin(reads::activity(link, member, most, local)))
    }

    fn nodes(&self) -> Reply<Vec<Node>> {
        self.desk.read(|link, _| Box::pin(nodes::list(link)))
    }
}

/// Finds what keeps these jobs out of the store, short of asking it.
fn check(executor: &Executor, jobs: &[NewJob<Handler>]) -> Result<()> {
    let mut ids = HashSet::with_capacity(jobs.len());
    jobs.iter().try_for_each(|job| {
        let invalid = |problem: &str| Error::of_job(ErrorKind::InvalidJob, &job.id, problem);
        if job.options.local {
            return Err(invalid("local and stored jobs cannot be added as one; make two calls"));
        }
        if job.handler.name().is_none() {
            return Err(invalid(
                "a closure cannot be stored, since another node or a later start could not call it; \
                 add `.local()`, or make it a `#[scheduled(on_demand)]` function and use `Job::from_handler`",
            ));
        }
        executor.read(|engine, _| {
            if engine.contains(&job.id) {
                return Err(Error::of_job(
                    ErrorKind::DuplicateJob,
                    &job.id,
                    "a local job has this id; choose another, or remove that job first",
                ));
            }
            engine.lane_for(&job.options, &job.handler).map_err(|problem| invalid(&problem))
        })?;
        if ids.insert(&job.id) { Ok(()) } else { Err(Error::duplicate_job(&job.id)) }
    })
}
