//! Serves the router on one thread of its own, so that no client can hold up a job.

use std::{pin::pin, sync::Arc, time::Duration};

use axum::Router;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use scheduled_cron::keys::quoted;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};

use crate::{Error, Result, Scheduler, log::say, system};

/// Well under the usual limit of 1,024 open files, which jobs need too.
const MOST_CONNECTIONS: usize = 256;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// After this a connection is asked to end, and after as long again it is cut.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);

pub(crate) struct Server {
    listener: std::net::TcpListener,
    router: Router,
    scheduler: Scheduler,
}

impl Server {
    pub fn bind(scheduler: &Scheduler, address: Option<&str>, token: Option<&str>) -> Result<Option<Self>> {
        let Some(address) = address else { return Ok(None) };
        let router = super::router(scheduler, token.unwrap_or_default())?;
        let listener = std::net::TcpListener::bind(address).map_err(|error| {
            Error::config(format!("could not listen on {}: {error}; set `admin.listen` to a free address such as `127.0.0.1:8080`", quoted(address)))
        })?;
        Ok(Some(Self { listener, router, scheduler: scheduler.clone() }))
    }

    /// It ends when a shutdown is complete, and until then answers `/health` with 503.
    pub fn serve(self) -> Result<()> {
        let Self { listener, router, scheduler } = self;
        let failed = |error| Error::system("start the admin server", &error);
        listener.set_nonblocking(true).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let open = async move || TcpListener::from_std(listener).map_err(failed);
        let stopped = scheduler.stopped();
        system::spawn_io("scheduled-admin", open, move |listener, runtime| {
            runtime.spawn(accept(listener, router));
            drop(runtime.block_on(stopped));
        })?;
        say!(INFO, "the admin page is at http://{address}");
        Ok(())
    }
}

async fn accept(listener: TcpListener, router: Router) {
    let seats = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let router = router.clone();
                tokio::spawn(async move { drop((converse(stream, router).await, seat)) });
            }
            // Out of file descriptors, most likely.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn converse(stream: TcpStream, router: Router) {
    let _ = stream.set_nodelay(true);
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(64 << 10);
    let mut connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    if timeout(CONNECTION_LIFE, &mut connection).await.is_err() {
        std::pin::Pin::new(&mut connection).graceful_shutdown();
        drop(timeout(CONNECTION_LIFE, &mut connection).await);
    }
    // Closing with a refused body unread would reset the connection, and the client would never see why.
    let mut stream = pin!(connection.into_parts().io.into_inner());
    drop(timeout(Duration::from_secs(2), tokio::io::copy(&mut stream, &mut tokio::io::sink())).await);
}
