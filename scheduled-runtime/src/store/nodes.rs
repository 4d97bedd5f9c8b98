//! The table of nodes. It is for people and for spotting orphans: claims and leases never depend on it.

use super::Member;
use crate::{
    Node, Result,
    sql::{Link, to_json, to_key, values},
    time::{self, HOUR, Nanos},
};

pub(super) async fn report_in(link: &mut Link, member: &Member, started_at: Nanos) -> Result<()> {
    let now = link.clock().await?;
    let (token, expires_at) = (member.token, now + member.lease);
    if link
        .execute(
            "UPDATE scheduled_nodes SET seen_at = ?, expires_at = ? WHERE token = ?",
            &values![now, expires_at, token],
        )
        .await?
        > 0
        || member.has_left.load(std::sync::atomic::Ordering::SeqCst)
    {
        return Ok(());
    }
    let handlers: Vec<_> = member.handlers.keys().collect();
    let pools: Vec<_> = member.pools.iter().map(|(name, _)| name).collect();
    let columns = ["token", "name", "started_at", "seen_at", "expires_at", "handlers", "pools"];
    link.insert(
        "scheduled_nodes",
        &columns,
        &values![
            token,
            to_key(&member.name),
            started_at,
            now,
            expires_at,
            to_json(&handlers),
            to_json(&pools)
        ],
    )
    .await
}

pub(super) async fn leave(link: &mut Link, member: &Member) -> Result<()> {
    link.execute("DELETE FROM scheduled_nodes WHERE token = ?", &values![member.token]).await.map(drop)
}

pub(super) async fn prune(link: &mut Link, now: Nanos) -> Result<()> {
    link.execute("DELETE FROM scheduled_nodes WHERE expires_at < ?", &values![now - HOUR]).await.map(drop)
}

pub(super) async fn list(link: &mut Link) -> Result<Vec<Node>> {
    let now = link.clock().await?;
    let rows = link.query("SELECT name, started_at, seen_at, expires_at, handlers, pools FROM scheduled_nodes ORDER BY name, started_at", &[]).await?;
    let node = |row: &crate::sql::SqlRow| {
        Ok(Node {
            name: row.key(0)?,
            started_at: time::timestamp(row.int(1)?),
            seen_at: time::timestamp(row.int(2)?),
            alive: row.int(3)? > now,
            handlers: row.json(4)?,
            pools: row.json(5)?,
        })
    };
    rows.iter().map(node).collect()
}

pub(super) fn any_can_run(nodes: &[Node], handler: &str, pool: &str) -> bool {
    nodes.iter().any(|node| {
        node.alive
            && node.handlers.iter().any(|name| name == handler)
            && node.pools.iter().any(|name| name == pool)
    })
}
