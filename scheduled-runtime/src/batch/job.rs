//! What a batch job is made of.

use std::fmt;

use scheduled_cron::keys::{check_id, did_you_mean, quoted};

use super::{ChunkStep, Execution, SkippedItem, Step, StepExecution, StepResult};

/// Named steps that run in order, unless a branch says otherwise. Give it to
/// [`Builder::batch_job`](crate::Builder::batch_job).
///
/// ```
/// use scheduled_runtime::batch::{BatchJob, Next, Repeat};
///
/// let job = BatchJob::new("close-day")
///     .tasklet("check", |step| {
///         step.set_outcome("holiday");
///         Ok(Repeat::Finished)
///     })
///     .on_outcome("holiday", Next::Complete)
///     .tasklet("settle", |_| Ok(Repeat::Finished))
///     .on_failure(Next::step("alert"))
///     .then(Next::Complete)
///     .tasklet("alert", |_| Ok(Repeat::Finished))
///     .rerun_on_restart()
///     .then(Next::Fail);
/// ```
#[must_use = "a batch job does nothing until it is given to a builder"]
pub struct BatchJob {
    pub(super) name: String,
    pub(super) steps: Vec<StepDefinition>,
    pub(super) listeners: Vec<Box<dyn BatchListener>>,
    pub(super) may_repeat: bool,
    has_rule_before_step: bool,
}

type Body = Box<dyn Fn(&mut Step) -> StepResult + Send + Sync>;

pub(super) struct StepDefinition {
    pub name: String,
    /// It returns once the step is complete, or early for a stop.
    pub body: Body,
    pub on_outcome: Vec<(String, Next)>,
    pub on_failure: Option<Next>,
    pub then: Option<Next>,
    pub reruns: bool,
}

/// A tasklet's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// The step is complete.
    Finished,
    /// Commit, and call it again.
    Continue,
}

/// Where a job goes after a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// To this step, which must come later.
    Step(String),
    /// The job is complete.
    Complete,
    /// The job has failed.
    Fail,
}

impl Next {
    /// To this step.
    pub fn step(name: impl Into<String>) -> Self {
        Self::Step(name.into())
    }
}

/// Hears of a job's executions, on their own thread. A panic in it is logged and harms nothing.
#[allow(unused_variables)]
pub trait BatchListener: Send + Sync + 'static {
    /// An execution has begun.
    fn started(&self, execution: &Execution) {}

    /// A chunk, or a call of a tasklet, has committed.
    fn progressed(&self, step: &StepExecution) {}

    /// The skip of an item has committed.
    fn skipped(&self, item: &SkippedItem) {}

    /// A step has ended, well or badly.
    fn step_ended(&self, step: &StepExecution) {}

    /// An execution has ended, well or badly.
    fn ended(&self, execution: &Execution) {}
}

impl BatchJob {
    /// A job with no steps yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            steps: Vec::new(),
            listeners: Vec::new(),
            may_repeat: false,
            has_rule_before_step: false,
        }
    }

    /// Adds a step that is a function. Each call is a transaction of its own.
    pub fn tasklet(
        self,
        name: impl Into<String>,
        function: impl Fn(&mut Step) -> StepResult<Repeat> + Send + Sync + 'static,
    ) -> Self {
        self.step(
            name.into(),
            Box::new(move |step| {
                let mut answer = Repeat::Continue;
                while answer == Repeat::Continue && !step.is_stopping() {
                    answer = function(step)?;
                    step.commit(answer == Repeat::Finished, &[])?;
                }
                Ok(())
            }),
        )
    }

    /// Adds a step that reads, processes and writes items. `make` is called each time that it begins,
    /// but what it writes through the [`Step`] is written once: on a restart its statements change nothing.
    pub fn chunks(
        self,
        name: impl Into<String>,
        make: impl Fn(&mut Step) -> StepResult<ChunkStep> + Send + Sync + 'static,
    ) -> Self {
        self.step(name.into(), Box::new(move |step| step.set_up(&make)?.run(step)))
    }

    fn step(mut self, name: String, body: Body) -> Self {
        self.steps.push(StepDefinition {
            name,
            body,
            on_outcome: Vec::new(),
            on_failure: None,
            then: None,
            reruns: false,
        });
        self
    }

    /// Where to go if the step just added completes with this [outcome](Step::set_outcome).
    pub fn on_outcome(self, outcome: impl Into<String>, next: Next) -> Self {
        self.last_step(|step| step.on_outcome.push((outcome.into(), next)))
    }

    /// Where to go if the step just added fails. By default the job fails. The failure is logged
    /// either way, and the job completes unless the branch ends in [`Next::Fail`].
    pub fn on_failure(self, next: Next) -> Self {
        self.last_step(|step| step.on_failure = Some(next))
    }

    /// Where to go if the step just added completes and no outcome matches. The default is the step after it.
    pub fn then(self, next: Next) -> Self {
        self.last_step(|step| step.then = Some(next))
    }

    /// Makes a restart run the step just added afresh, although it had completed.
    pub fn rerun_on_restart(self) -> Self {
        self.last_step(|step| step.reruns = true)
    }

    /// Lets an instance that is complete be launched again, from its first step.
    pub fn allow_start_if_complete(self) -> Self {
        Self { may_repeat: true, ..self }
    }

    /// Adds a listener.
    pub fn listener(mut self, listener: impl BatchListener) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    fn last_step(mut self, change: impl FnOnce(&mut StepDefinition)) -> Self {
        self.has_rule_before_step |= self.steps.last_mut().map(change).is_none();
        self
    }

    pub(super) fn check(&self) -> Result<(), String> {
        check_id(&self.name)?;
        if self.steps.is_empty() || self.has_rule_before_step {
            return Err("it must begin with a step; add a `tasklet` or `chunks` first".to_owned());
        }
        for (index, step) in self.steps.iter().enumerate() {
            check_id(&step.name).map_err(|problem| format!("a step: {problem}"))?;
            let later: Vec<&str> = self.steps[index + 1..].iter().map(|step| step.name.as_str()).collect();
            if later.contains(&step.name.as_str()) {
                return Err(format!("two steps are named {}; rename one", quoted(&step.name)));
            }
            for next in step.on_outcome.iter().map(|(_, next)| next).chain(&step.on_failure).chain(&step.then)
            {
                if let Next::Step(target) = next
                    && !later.contains(&target.as_str())
                {
                    return Err(format!(
                        "step {} branches to {}, which is no later step; {}",
                        quoted(&step.name),
                        quoted(target),
                        did_you_mean(target, &later)
                    ));
                }
            }
        }
        Ok(())
    }

    pub(super) fn tell(&self, call: impl Fn(&dyn BatchListener)) {
        self.listeners
            .iter()
            .for_each(|listener| crate::log::harmless("a batch listener", || call(&**listener)));
    }
}

impl fmt::Debug for BatchJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchJob").field("name", &self.name).finish_non_exhaustive()
    }
}
