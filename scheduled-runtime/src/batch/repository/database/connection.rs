//! The batch jobs' own way into the database.

use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::{
    Backend, Reply, Result,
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
