use std::fmt;

use scheduled_cron::{CronError, keys::quoted};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong and how to fix it. A call that fails has changed nothing, except as noted for
/// [`ErrorKind::Store`].
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
    #[cfg(store)]
    pub(crate) fault: Option<Fault>,
}

/// The sort of an [`Error`], for a program to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No job has that id.
    UnknownJob,
    /// A job has that id already.
    DuplicateJob,
    /// No `#[scheduled]` function has that name.
    UnknownHandler,
    /// The id is empty or over 200 bytes.
    InvalidId,
    /// The trigger is malformed, or has no slot to come.
    InvalidSchedule,
    /// Another key of the job is wrong, such as its pool or its timeout.
    InvalidJob,
    /// The data is over 1 MiB, or does not fit the type.
    InvalidData,
    /// The run would overlap one that is going or waiting to start, or the batch instance is running.
    AlreadyRunning,
    /// The batch instance has completed before.
    AlreadyComplete,
    /// The batch execution failed.
    BatchFailed,
    /// The batch execution was stopped.
    BatchStopped,
    /// The scheduler has been shut down.
    ShutDown,
    /// A setting, a placeholder or a state is wrong or missing.
    Config,
    /// The database refused or did not answer. If the connection broke during a commit, the call
    /// may have taken effect.
    Store,
    /// The operating system refused a thread, a signal handler, a file or a socket.
    System,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Box<str>>) -> Self {
        Self {
            kind,
            message: message.into(),
            #[cfg(store)]
            fault: None,
        }
    }

    #[cfg(store)]
    pub(crate) fn with_fault(self, fault: Option<Fault>) -> Self {
        Self { fault, ..self }
    }

    pub(crate) fn config(message: impl Into<Box<str>>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn system(attempted: &str, cause: &std::io::Error) -> Self {
        Self::new(ErrorKind::System, format!("could not {attempted}: {cause}"))
    }

    pub(crate) fn of_job(kind: ErrorKind, id: &str, problem: impl fmt::Display) -> Self {
        Self::new(kind, format!("job {}: {problem}", quoted(id)))
    }

    pub(crate) fn unknown_job(id: &str) -> Self {
        let message = format!(
            "there is no job {}; check the id, and note that an added job is dropped after its last slot",
            quoted(id)
        );
        Self::new(ErrorKind::UnknownJob, message)
    }

    #[cfg(feature = "batch")]
    pub(crate) fn unknown_execution(id: i64) -> Self {
        Self::new(ErrorKind::UnknownJob, format!("there is no batch execution {id}; check the id"))
    }

    pub(crate) fn duplicate_job(id: &str) -> Self {
        Self::of_job(ErrorKind::DuplicateJob, id, "the id is taken; choose another, or call `replace`")
    }

    pub(crate) fn shut_down() -> Self {
        Self::new(ErrorKind::ShutDown, "the scheduler has been shut down; start a new one")
    }

    /// Whether the database failed, as opposed to refusing some values.
    #[cfg(feature = "batch")]
    pub(crate) fn is_outage(&self) -> bool {
        #[cfg(store)]
        if matches!(self.fault, Some(Fault::Data | Fault::Duplicate)) {
            return false;
        }
        self.kind == ErrorKind::Store
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The message as it is, since this is what `main` prints when it returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<CronError> for Error {
    fn from(error: CronError) -> Self {
        Self::new(ErrorKind::InvalidSchedule, error.to_string())
    }
}

/// How a statement went wrong, where the caller can do something about it.
#[cfg(store)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Duplicate,
    /// The database gave this transaction up in favour of another. It may be tried again.
    Conflict,
    /// The values were refused.
    Data,
    /// Another process has SQLite's write lock.
    Busy,
}
