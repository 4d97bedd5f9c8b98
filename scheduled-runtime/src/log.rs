//! Lines that must be seen: through `tracing`, or on standard error where no subscriber is set. Errors
//! go there too if the subscriber would drop them, as a filter such as `RUST_LOG=my_app=info` does.

use std::{
    fmt,
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
};

pub(crate) use scheduled_cron::keys::one_line;

use crate::Failure;

/// `say!(WARN, job = id, "…")`. The message must pass users' text through `quoted` or `one_line`.
macro_rules! say {
    ($level:ident, $(job = $job:expr,)? $format:literal $($arguments:tt)*) => {
        if $crate::log::is_traced(tracing::Level::$level) {
            tracing::event!(target: "scheduled", tracing::Level::$level, $(job = ?$job,)? $format $($arguments)*);
        } else {
            $crate::log::to_stderr(tracing::Level::$level, format_args!($format $($arguments)*));
        }
    };
}
pub(crate) use say;

pub(crate) fn is_traced(level: tracing::Level) -> bool {
    if level == tracing::Level::ERROR {
        return tracing::event_enabled!(target: "scheduled", tracing::Level::ERROR);
    }
    tracing::dispatcher::get_default(|dispatch| !dispatch.is::<tracing::subscriber::NoSubscriber>())
}

pub(crate) fn to_stderr(level: tracing::Level, message: fmt::Arguments) {
    let line = format!("{:.3} {level:>5} scheduled: {message}\n", jiff::Timestamp::now());
    // A closed or full standard error must not take a job's thread down.
    if cfg!(panic = "unwind") {
        // Only this macro's output is captured in users' tests.
        let _ = catch_unwind(|| eprint!("{line}"));
    } else {
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

/// Runs user code whose panic is logged, and changes nothing else.
pub(crate) fn harmless<T: Default>(what: &str, user_code: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(user_code)).unwrap_or_else(|payload| {
        let message = one_line(&Failure::from_panic(&*payload));
        // If the subscriber is what panics, it will again.
        drop(catch_unwind(|| say!(ERROR, "{what} panicked: {message}")));
        T::default()
    })
}
