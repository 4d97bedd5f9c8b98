use std::{fmt, sync::Arc};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, Scheduler, data::Data, engine::ActiveRun, time};

/// What a run knows about itself. A job's function may take it as a parameter.
///
/// ```
/// use scheduled_runtime::{Context, scheduled};
///
/// #[scheduled(fixed_rate = "2s", times = 20)]
/// fn count(context: Context) -> scheduled_runtime::Result<()> {
///     let so_far = context.data::<Option<u32>>()?.unwrap_or(0);
///     println!("{so_far} done, {:?} to go", context.remaining());
///     context.set_data(&(so_far + 1))
/// }
/// ```
#[derive(Clone)]
pub struct Context {
    pub(crate) run: Arc<ActiveRun>,
    pub(crate) scheduler: Scheduler,
}

impl Context {
    /// The job's id.
    pub fn job_id(&self) -> &str {
        &self.run.id
    }

    /// The slot that this run is for. It is the same for every attempt, however late, so it makes
    /// a good business date or idempotency key.
    pub fn scheduled_at(&self) -> Timestamp {
        time::timestamp(self.run.attempt.slot)
    }

    /// Which attempt for the slot this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.run.attempt.number
    }

    /// How many runs are left after this one, if the job's runs are counted.
    pub fn remaining(&self) -> Option<u32> {
        self.run.remaining
    }

    /// Whether the run should stop: for `cancel`, its `timeout`, a shutdown or a lost lease.
    /// A run that has seen this be true does not count as a success, whatever it returns.
    pub fn is_cancelled(&self) -> bool {
        self.run.notice_stop()
    }

    /// Completes once [`is_cancelled`](Self::is_cancelled) holds.
    pub async fn cancelled(&self) {
        self.run.until(ActiveRun::notice_stop).await;
    }

    /// The job's data. A job without any reads as `None` or `()`.
    ///
    /// # Errors
    ///
    /// If the data is not a `T`.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T> {
        Data::decode(self.run.data().as_ref())
    }

    /// Sets the job's data. It is kept if this run succeeds and no caller has set the data meanwhile.
    ///
    /// # Errors
    ///
    /// If the value cannot be written as JSON, or is over 1 MiB or 100 levels deep as such.
    pub fn set_data<T: Serialize + ?Sized>(&self, data: &T) -> Result<()> {
        self.run.set_data(Data::encode(data)?);
        Ok(())
    }

    /// The scheduler that runs this job.
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("job_id", &self.job_id())
            .field("scheduled_at", &self.scheduled_at())
            .field("attempt", &self.attempt())
            .finish()
    }
}
