//! SIGINT and SIGTERM. A handler, once installed, lasts as long as the process, and so does its thread.

use std::{
    future::poll_fn,
    io,
    sync::{Arc, Mutex, OnceLock, Weak},
    task::{Context, Poll},
};

use super::Executor;
use crate::{Error, Result, log::say, system};

/// The schedulers that the next signal shuts down.
static SUBSCRIBED: Mutex<Vec<Weak<Executor>>> = Mutex::new(Vec::new());

pub(crate) fn shut_down_on_signal(executor: &Arc<Executor>) -> Result<()> {
    static LISTENING: OnceLock<Result<()>> = OnceLock::new();
    system::lock(&SUBSCRIBED).push(Arc::downgrade(executor));
    let install = async || signals().map_err(|error| Error::system("listen for signals", &error));
    let listen = || {
        system::spawn_io("scheduled-signals", install, |mut next_signal, runtime| {
            loop {
                on_signal(runtime.block_on(poll_fn(&mut next_signal)));
            }
        })
    };
    LISTENING.get_or_init(listen).clone()
}

fn on_signal(number: i32) {
    let subscribed = std::mem::take(&mut *system::lock(&SUBSCRIBED));
    let live: Vec<_> = subscribed
        .iter()
        .filter_map(Weak::upgrade)
        .filter(|executor| !executor.lock().shutdown.is_complete())
        .collect();
    // A second signal, or one after the scheduler has stopped, ends the process as it would without us.
    if live.is_empty() {
        std::process::exit(128 + number);
    }
    for executor in live {
        drop(executor.shut_down());
    }
    say!(INFO, "shutting down; a second signal exits at once");
}

#[cfg(unix)]
fn signals() -> io::Result<impl FnMut(&mut Context) -> Poll<i32>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (interrupt, terminate) = (SignalKind::interrupt(), SignalKind::terminate());
    let mut signals =
        [(signal(interrupt)?, interrupt.as_raw_value()), (signal(terminate)?, terminate.as_raw_value())];
    Ok(move |task: &mut Context| {
        let arrived = signals
            .iter_mut()
            .find_map(|(signal, number)| signal.poll_recv(task).is_ready().then_some(*number));
        arrived.map_or(Poll::Pending, Poll::Ready)
    })
}

#[cfg(windows)]
fn signals() -> io::Result<impl FnMut(&mut Context) -> Poll<i32>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
    let (mut interrupt, mut stop, mut close, mut shutdown) =
        (ctrl_c()?, ctrl_break()?, ctrl_close()?, ctrl_shutdown()?);
    Ok(move |task: &mut Context| {
        let has_come = interrupt.poll_recv(task).is_ready()
            || stop.poll_recv(task).is_ready()
            || close.poll_recv(task).is_ready()
            || shutdown.poll_recv(task).is_ready();
        // The number of SIGINT.
        if has_come { Poll::Ready(2) } else { Poll::Pending }
    })
}
