use crate::{Context, Run, Skip};

/// Hears what the scheduler does. Every method has a default that does nothing.
///
/// A listener is called on the thread that caused the event, with no lock held, so it may call the
/// scheduler, and a slow one holds that thread up. For stored jobs, ends and skips are told on one
/// thread of their own, once they are committed. A panic in it is logged and harms no job.
///
/// ```standalone_crate
/// use scheduled_runtime::{Listener, Run, Scheduler};
///
/// struct Pager;
///
/// impl Listener for Pager {
///     fn completed(&self, run: &Run) {
///         if !run.outcome.is_success() {
///             eprintln!("{} {}", run.job_id, run.outcome);
///         }
///     }
/// }
///
/// let scheduler = Scheduler::builder().listener(Pager).start()?;
/// # Ok::<(), scheduled_runtime::Error>(())
/// ```
#[allow(unused_variables)]
pub trait Listener: Send + Sync + 'static {
    /// Asked before each attempt. `true` skips it, and it does not count against `times`.
    fn veto(&self, context: &Context) -> bool {
        false
    }

    /// An attempt is about to begin.
    fn fired(&self, context: &Context) {}

    /// An attempt has ended, well or badly.
    fn completed(&self, run: &Run) {}

    /// Slots were missed, and the misfire policy gave them no run.
    fn misfired(&self, skip: &Skip) {}

    /// Slots got no run for any other reason.
    fn skipped(&self, skip: &Skip) {}
}

impl<L: Listener + ?Sized> Listener for std::sync::Arc<L> {
    fn veto(&self, context: &Context) -> bool {
        (**self).veto(context)
    }

    fn fired(&self, context: &Context) {
        (**self).fired(context);
    }

    fn completed(&self, run: &Run) {
        (**self).completed(run);
    }

    fn misfired(&self, skip: &Skip) {
        (**self).misfired(skip);
    }

    fn skipped(&self, skip: &Skip) {
        (**self).skipped(skip);
    }
}
