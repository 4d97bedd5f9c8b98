//! Prints the store's SQL for an administrator: `cargo run --example schema -- postgres [format now in use]`

use scheduled_runtime::{Backend, schema_sql};

fn main() -> anyhow::Result<()> {
    let backend = match std::env::args().nth(1).as_deref() {
        Some("sqlite") => Backend::Sqlite,
        Some("postgres") => Backend::Postgres,
        Some("mysql") => Backend::MySql,
        _ => anyhow::bail!("name a database: sqlite, postgres or mysql"),
    };
    print!("{}", schema_sql(backend, std::env::args().nth(2).map_or(Ok(0), |format| format.parse())?));
    Ok(())
}
