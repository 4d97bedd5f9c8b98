//! Filling users' tables, whose columns may be of any type.

use super::{Backend, Link, SqlValue};
use crate::Result;

impl Backend {
    pub(crate) fn quote(self, name: &str) -> String {
        // SQLite takes a name in double quotes that it does not know for a string.
        let mark = if self == Self::Postgres { "\"" } else { "`" };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }
}

impl Link {
    /// `values` holds the rows one after another.
    pub async fn load(&mut self, table: &str, columns: &[String], values: &[SqlValue]) -> Result<()> {
        let backend = self.backend();
        let table: Vec<_> = table.split('.').map(|part| backend.quote(part)).collect();
        let names: Vec<_> = columns.iter().map(|column| backend.quote(column)).collect();
        let target = format!("{} ({})", table.join("."), names.join(", "));
        #[cfg(feature = "postgres")]
        if backend == Backend::Postgres {
            let connection = self.ask_postgres()?;
            let answer = async {
                let mut copy = connection.copy_in_raw(&format!("COPY {target} FROM STDIN")).await?;
                // In pieces, so that the server reads one while the next is made.
                for rows in values.chunks(128 * columns.len()) {
                    copy.send(copy_text(columns.len(), rows).as_bytes()).await?;
                }
                copy.finish().await
            }
            .await;
            return self.answered(answer).await.map(drop);
        }
        self.with_values(&format!("INSERT INTO {target}"), columns.len(), values, "").await
    }
}

/// The text format of `COPY`, in which the server reads each value as its column's type.
#[cfg(feature = "postgres")]
fn copy_text(width: usize, values: &[SqlValue]) -> String {
    use std::fmt::Write;
    let mut out = String::with_capacity(16 * values.len());
    for row in values.chunks(width) {
        for value in row {
            match value {
                SqlValue::Null => out.push_str("\\N"),
                SqlValue::Text(text)
                    if !text.bytes().any(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) =>
                {
                    out.push_str(text)
                }
                SqlValue::Text(text) => out.push_str(
                    &text
                        .replace('\\', "\\\\")
                        .replace('\t', "\\t")
                        .replace('\n', "\\n")
                        .replace('\r', "\\r"),
                ),
                SqlValue::Bytes(_) => _ = write!(out, "\\{value}"),
                _ => _ = write!(out, "{value}"),
            }
            out.push('\t');
        }
        out.pop();
        out.push('\n');
    }
    out
}
