//! What a node does on the side: reporting in, pruning, and listening for other nodes' edits.

use std::sync::Arc;

use scheduled_cron::keys::quoted;
use tokio::time::sleep;

use super::{Member, nodes, tables, within};
use crate::{
    log::{one_line, say},
    sql::Database,
    time::{self, HOUR, MINUTE, Nanos},
};

/// A failure here is not logged, since the claiming thread tells of an outage.
pub(super) async fn report_in(database: Database, member: Arc<Member>, started_at: Nanos) {
    loop {
        sleep(time::duration(member.lease / 3)).await;
        drop(
            within(member.lease, async {
                nodes::report_in(&mut database.link().await?, &member, started_at).await
            })
            .await,
        );
    }
}

pub(super) async fn prune(database: Database, member: Arc<Member>) {
    loop {
        let pruned = within(HOUR, async {
            let mut link = database.link().await?;
            let now = link.clock().await?;
            nodes::prune(&mut link, now).await?;
            tables::prune_history(&mut link, now, &member).await
        });
        if let Err(error) = pruned.await {
            say!(WARN, "history could not be pruned: {}", one_line(&error));
        }
        sleep(time::duration((4 * member.lease).min(MINUTE))).await;
    }
}

/// Names overdue jobs that no living node can run. In a rolling deploy one may be just about to start.
pub(super) async fn warn_of_orphans(database: Database, member: Arc<Member>) {
    sleep(time::duration(2 * member.lease)).await;
    loop {
        let looked = within(HOUR, async {
            let mut link = database.link().await?;
            let (now, nodes) = (link.clock().await?, nodes::list(&mut link).await?);
            for [handler, pool, job] in tables::overdue_kinds(&mut link, now - member.lease).await? {
                if !nodes::any_can_run(&nodes, &handler, &pool) {
                    let (id, handler, pool) = (quoted(&job), quoted(&handler), quoted(&pool));
                    say!(
                        WARN,
                        job = job,
                        "job {id} is due, and no living node has handler {handler} and pool {pool}; start one, or remove the jobs that need them"
                    );
                }
            }
            Ok(())
        });
        sleep(time::duration(if looked.await.is_ok() { HOUR } else { MINUTE })).await;
    }
}

#[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
pub(super) async fn listen(database: Database, member: Arc<Member>) {
    #[cfg(feature = "postgres")]
    #[allow(irrefutable_let_patterns)]
    if let Database::Postgres((pool, ())) = &database {
        loop {
            drop(listen_until_cut_off(&pool.connect_options(), &member).await);
            sleep(time::duration(member.poll_interval())).await;
        }
    }
}

#[cfg(feature = "postgres")]
async fn listen_until_cut_off(
    options: &sqlx::postgres::PgConnectOptions,
    member: &Member,
) -> crate::Result<()> {
    // A pool of its own, since a listener that has gone silent does not give its place back.
    let pool = sqlx::pool::PoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
    let mut listener =
        sqlx::postgres::PgListener::connect_with(&pool.connect_lazy_with(options.clone())).await?;
    within(MINUTE, async { Ok(listener.listen(tables::CHANNEL).await?) }).await?;
    loop {
        match tokio::time::timeout(time::duration(4 * member.lease), listener.try_recv()).await {
            Ok(news) => news.map(|_| member.announce_news())?,
            // Only a question shows that a quiet connection is still there.
            Err(_) => {
                within(MINUTE, async {
                    Ok(sqlx::raw_sql("SELECT 1").execute(&mut listener).await.map(drop)?)
                })
                .await?
            }
        }
    }
}
