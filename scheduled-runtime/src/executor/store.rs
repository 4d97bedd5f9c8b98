//! What the scheduler asks of a store. The store is built on the executor, so the executor knows it only by this.

use std::sync::Arc;

use super::Executor;
use crate::{
    Activity, JobPage, JobQuery, JobStatus, Node, Reply, Run,
    engine::{Edit, NewJob},
    handler::Handler,
};

/// Each `local` is this node's own answer, to be merged with the store's.
pub(crate) trait Store: Send + Sync {
    fn replace(&self, executor: &Arc<Executor>, job: NewJob<Handler>) -> Reply<()>;
    fn add_all(&self, executor: &Arc<Executor>, jobs: Vec<NewJob<Handler>>) -> Reply<()>;
    fn edit(&self, executor: &Arc<Executor>, id: &str, edit: Edit) -> Reply<()>;
    fn job(&self, id: &str) -> Reply<Option<JobStatus>>;
    fn jobs(&self, query: JobQuery, local: Vec<JobStatus>) -> Reply<JobPage>;
    fn history(&self, id: &str, most: usize, local: Vec<Run>) -> Reply<Vec<Run>>;
    fn activity(&self, most: usize, local: Activity) -> Reply<Activity>;
    fn nodes(&self) -> Reply<Vec<Node>>;
    fn is_up(&self) -> bool;
    /// The engine has left something for the store. This is called under the engine's lock.
    fn ring(&self);
}
