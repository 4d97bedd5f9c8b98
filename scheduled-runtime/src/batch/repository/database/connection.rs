//! The batch jobs' own way into the database.

use std::{sync::Arc, time::Duration};

use tokio::sync::OnceCell;

use crate::{
    Backend, Error, ErrorKind, Reply, Result,
    config::Settings,
    sql::{Database, Link, Purpose, within},
    system::LazyRuntime,
    time::{self, Nanos},
};

pub(in crate::batch) struct Connection {
    pub(super) settings: Settings,
    pub(super) runtime: LazyRuntime,
    pools: OnceCell<Pools>,
}

struct Pools {
    own: Database,
    for_steps: Database,
}

impl Connection {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            runtime: LazyRuntime::new("scheduled-batch", Some(1)),
            pools: OnceCell::new(),
        }
    }

    async fn pools(&self) -> Result<&Pools> {
        let (url, settings) = (self.settings.store.as_deref().unwrap_or_default(), &self.settings);
        let open = async {
            let own = Database::open(url, Purpose::store(settings.lease), 8, settings.migrate).await?;
            own.link().await?.migrate(settings.migrate).await?;
            Ok(Pools { own, for_steps: Database::open(url, Purpose::Batch, 64, false).await? })
        };
        self.pools.get_or_try_init(|| open).await
    }

    pub(super) async fn link(&self) -> Result<Link> {
        self.pools().await?.own.link().await
    }

    /// For a batch thread, which is in no runtime.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.handle()?.block_on(work)
    }

    /// A connection for users' statements.
    pub async fn steps_link(&self) -> Result<Link> {
        self.pools().await?.for_steps.link().await
    }

    pub fn backend(&self) -> Backend {
        self.pools.get().expect("an execution has been admitted").own.backend()
    }

    /// How long a silent connection is waited for. SQLite is never silent, only busy.
    pub(super) fn patience(&self) -> Nanos {
        if self.backend() == Backend::Sqlite { 24 * time::HOUR } else { 2 * time::MINUTE }
    }

    /// Waits for a session's statements for as long as the server is working on them. Users' may take
    /// hours, so there is no limit, and the driver alone would wait on a dead connection for ever.
    pub async fn watching<T>(&self, session: i64, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            result = work => result,
            error = self.until_lost(session) => Err(error),
        }
    }

    async fn until_lost(&self, session: i64) -> Error {
        let mut misses = 0;
        // One look could fall between two statements.
        while misses < 3 {
            tokio::time::sleep(self.settings.lease.max(Duration::from_secs(2))).await;
            match within(self.lease(), async { self.link().await?.is_at_work(session).await }).await {
                Ok(is_at_work) => misses = if is_at_work { 0 } else { misses + 1 },
                Err(_) => continue,
            }
        }
        Error::new(
            ErrorKind::Store,
            "the step's connection has gone silent, and the database is not working on its statement",
        )
    }

    pub(super) fn lease(&self) -> Nanos {
        time::length(self.settings.lease)
    }

    pub(super) fn reply<T: Send + 'static, F>(
        self: &Arc<Self>,
        limit: Nanos,
        work: impl FnOnce(Link) -> F + Send + 'static,
    ) -> Reply<T>
    where
        F: Future<Output = Result<T>> + Send,
    {
        let (responder, reply) = Reply::channel();
        let connection = Arc::clone(self);
        let task = async move {
            responder.send(within(limit, async { work(connection.link().await?).await }).await)
        };
        self.runtime
            .handle()
            .map(|runtime| runtime.spawn(task))
            .map_or_else(|error| Err(error).into(), |_| reply)
    }
}
