use std::{io::Write, path::PathBuf};

use serde::Serialize;

use super::{Checkpoint, Step, StepResult, Writer, output_file::OutputFile, row::Rows};
use crate::sql_value::SqlValue;

/// Writes structs as CSV in UTF-8, under a header of their fields' names.
///
/// A first launch overwrites the file, and a restart goes back to its last checkpoint, so each item
/// is in it once. Text that a spreadsheet would take for a formula gets a `'` before it; numbers,
/// negative ones too, are written as they are.
pub struct CsvWriter {
    file: OutputFile,
    separator: u8,
    rows: Rows,
}

impl CsvWriter {
    /// The file is opened when the step begins.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { file: OutputFile::new(path.into()), separator: b',', rows: Rows::default() }
    }

    /// Another separator than `,`.
    #[must_use]
    pub fn separator(self, separator: u8) -> Self {
        Self { separator, ..self }
    }
}

impl<T: Serialize> Writer<T> for CsvWriter {
    fn write(&mut self, items: &[T], _: &mut Step) -> StepResult {
        self.rows.fill(items)?;
        let header: Vec<SqlValue> =
            self.rows.columns.iter().filter(|_| self.file.is_empty()).map(SqlValue::from).collect();
        let (out, width) = (&mut self.file.pending, self.rows.columns.len());
        for row in header.chunks(width).chain(self.rows.values.chunks(width)) {
            for (index, value) in row.iter().enumerate() {
                out.extend((index > 0).then_some(self.separator));
                match value {
                    SqlValue::Null => write_text(out, "", self.separator, width),
                    SqlValue::Bool(flag) => write!(out, "{flag}")?,
                    SqlValue::Int(number) => write!(out, "{number}")?,
                    SqlValue::Float(number) => write!(out, "{number}")?,
                    SqlValue::Text(text) => write_text(out, text, self.separator, width),
                    SqlValue::Bytes(_) => {
                        return Err(format!(
                            "field `{}` is bytes, which CSV cannot hold; write it as text",
                            self.rows.columns[index]
                        )
                        .into());
                    }
                }
            }
            out.push(b'\n');
        }
        Ok(())
    }

    fn rewind(&mut self, to: Option<&Checkpoint>, _: &mut Step) -> StepResult {
        self.file.rewind(to)
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        Some(self.file.checkpoint())
    }

    fn flush(&mut self) -> StepResult {
        self.file.flush()
    }
}

/// The `csv` crate quotes neither spaces at the ends nor the separators of other locales, by which a
/// spreadsheet could start a new cell, and so a formula, in the middle of the text.
fn write_text(out: &mut Vec<u8>, text: &str, separator: u8, width: usize) {
    let is_formula = (text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']))
        && !is_negative_number(text);
    let is_special =
        |byte: u8| byte == separator || matches!(byte, b'"' | b'\n' | b'\r' | b',' | b';' | b'\t');
    if !is_formula
        && !text.bytes().any(is_special)
        && text.trim_ascii().len() == text.len()
        && (width > 1 || !text.is_empty())
    {
        return out.extend_from_slice(text.as_bytes());
    }
    out.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
    out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
    out.push(b'"');
}

/// Decimal types serialize as text.
fn is_negative_number(text: &str) -> bool {
    text.strip_prefix('-').is_some_and(|digits| {
        digits.starts_with(|c: char| c.is_ascii_digit()) && digits.parse::<f64>().is_ok()
    })
}
