//! The thread that serves calls. Writes happen in the order that they were called, and a read sees
//! every write that was called before it.

use std::{
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Semaphore, mpsc};

use super::{Member, chores, nodes, within};
use crate::{
    Error, ErrorKind, Reply, Result,
    executor::{Executor, Hold},
    sql::{Database, Link, Purpose},
    system,
    time::{Nanos, SECOND},
};

const MOST_WAITING: usize = 100_000;
const CALL_TIMEOUT: Nanos = 30 * SECOND;
const READERS: usize = 3;
const KEPT_FOR: Duration = Duration::from_millis(50);

type Work<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type Call = Box<dyn for<'a> FnOnce(&'a mut Clerk) -> Work<'a, ()> + Send>;

pub(super) struct Desk(mpsc::Sender<Call>);

struct Clerk {
    member: Arc<Member>,
    database: Database,
    /// Kept while calls follow each other closely, which spares the pool's check of it.
    link: Option<(Link, Instant)>,
    readers: Arc<Semaphore>,
    /// The latest failure to connect, for the calls that were queued behind it.
    refusal: Option<Error>,
}

impl Desk {
    /// The thread serves reads after a shutdown too, and ends when the desk is dropped.
    pub fn open(
        url: String,
        purpose: Purpose,
        may_migrate: bool,
        member: Arc<Member>,
        stopped: Reply<()>,
    ) -> Result<Self> {
        let (sender, calls) = mpsc::channel(MOST_WAITING);
        let open = async move || Clerk::open(&url, purpose, may_migrate, member, stopped).await;
        system::spawn_io("scheduled-store", open, |clerk, runtime| runtime.block_on(clerk.serve(calls)))?;
        Ok(Self(sender))
    }

    pub fn write<F>(&self, executor: &Arc<Executor>, extra_time: Nanos, work: F) -> Reply<()>
    where
        F: for<'a> FnOnce(&'a mut Link, &'a Member) -> Work<'a, Result<()>> + Send + 'static,
    {
        let hold = Hold::new(executor);
        if executor.read(|engine, _| engine.is_stopping()) {
            return Err(Error::shut_down()).into();
        }
        let (responder, reply) = Reply::channel();
        self.queue(
            reply,
            Box::new(move |clerk| {
                Box::pin(async move {
                    responder.send(clerk.write(CALL_TIMEOUT + extra_time, work).await);
                    drop(hold);
                })
            }),
        )
    }

    pub fn read<T: Send + 'static, F>(&self, work: F) -> Reply<T>
    where
        F: for<'a> FnOnce(&'a mut Link, &'a Member) -> Work<'a, Result<T>> + Send + 'static,
    {
        let (responder, reply) = Reply::channel();
        self.queue(
            reply,
            Box::new(move |clerk| {
                Box::pin(async move {
                    // Reads go on beside later writes, a few at a time.
                    let turn = Arc::clone(&clerk.readers).acquire_owned().await;
                    let (database, member) = (clerk.database.clone(), Arc::clone(&clerk.member));
                    tokio::spawn(async move {
                        responder.send(
                            within(CALL_TIMEOUT, async { work(&mut database.link().await?, &member).await })
                                .await,
                        );
                        drop(turn);
                    });
                })
            }),
        )
    }

    fn queue<T>(&self, reply: Reply<T>, call: Call) -> Reply<T> {
        let refusal = || {
            format!("{MOST_WAITING} calls are waiting for the store; wait for some replies, or use `add_all`")
        };
        self.0.try_send(call).map_or_else(|_| Err(Error::new(ErrorKind::Store, refusal())).into(), |()| reply)
    }
}

impl Clerk {
    async fn open(
        url: &str,
        purpose: Purpose,
        may_migrate: bool,
        member: Arc<Member>,
        stopped: Reply<()>,
    ) -> Result<Self> {
        // The readers, the writer and the chores.
        let database = Database::open(url, purpose, READERS as u32 + 4, may_migrate).await?;
        database.link().await?.migrate(may_migrate).await?;
        let mut link = database.link().await?;
        let started_at = link.clock().await?;
        nodes::report_in(&mut link, &member, started_at).await?;

        let mut chores = tokio::task::JoinSet::new();
        chores.spawn(chores::report_in(database.clone(), Arc::clone(&member), started_at));
        chores.spawn(chores::prune(database.clone(), Arc::clone(&member)));
        chores.spawn(chores::warn_of_orphans(database.clone(), Arc::clone(&member)));
        chores.spawn(chores::listen(database.clone(), Arc::clone(&member)));
        tokio::spawn(async move { drop((stopped.await, chores)) });
        Ok(Self {
            member,
            database,
            link: Some((link, Instant::now())),
            readers: Arc::new(Semaphore::new(READERS)),
            refusal: None,
        })
    }

    async fn serve(mut self, mut calls: mpsc::Receiver<Call>) {
        loop {
            if calls.is_empty() {
                self.refusal = None;
            }
            let call = match tokio::time::timeout(KEPT_FOR, calls.recv()).await {
                Ok(call) => call,
                Err(_) => {
                    self.link = None;
                    calls.recv().await
                }
            };
            let Some(call) = call else { break };
            call(&mut self).await;
        }
        self.link = None;
        self.database.close().await;
    }

    async fn write<F>(&mut self, limit: Nanos, work: F) -> Result<()>
    where
        F: for<'a> FnOnce(&'a mut Link, &'a Member) -> Work<'a, Result<()>>,
    {
        let mut link = match (self.link.take().filter(|(_, used)| used.elapsed() < KEPT_FOR), &self.refusal) {
            (Some((link, _)), _) => link,
            (None, Some(refusal)) if !self.member.is_up.load(std::sync::atomic::Ordering::Relaxed) => {
                return Err(refusal.clone());
            }
            (None, _) => {
                self.database.link().await.inspect_err(|error| self.refusal = Some(error.clone()))?
            }
        };
        let result = within(limit, work(&mut link, &self.member)).await;
        let is_broken = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Store)
            || within(limit, link.rollback()).await.is_err();
        if is_broken {
            link.discard();
        } else {
            self.link = Some((link, Instant::now()));
        }
        result
    }
}
