use std::{io::Write, path::PathBuf};

use serde::Serialize;

use super::{Checkpoint, Step, StepResult, Writer, output_file::OutputFile, row::Rows};
use crate::sql_value::SqlValue;

/// Writes structs as CSV in UTF-8, under a header of their fields' names.
///
/// The file is `<path>.partial` until the step is complete, and then replaces any at `path`. A
/// restart goes back to its last checkpoint, so each item is in it once. Text that a spreadsheet
/// would take for a formula gets a `'` before it; numbers, signed ones too, are written as they are.
pub struct CsvWriter {
    file: OutputFile,
    style: Style,
    rows: Rows,
}

#[derive(Clone, Copy)]
struct Style {
    separator: u8,
    guards_formulas: bool,
}

impl CsvWriter {
    /// The file is opened when the step begins.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let style = Style { separator: b',', guards_formulas: true };
        Self { file: OutputFile::new(path.into()), style, rows: Rows::default() }
    }

    /// Another separator than `,`.
    #[must_use]
    pub fn separator(mut self, separator: u8) -> Self {
        self.style.separator = separator;
        self
    }

    /// Names the items' fields, in their order, so that a file of no items has its header too.
    #[must_use]
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.rows.columns = names.into_iter().map(Into::into).collect();
        self
    }

    /// Puts no `'` before any text, for a file that a program reads and no spreadsheet opens.
    #[must_use]
    pub fn verbatim(mut self) -> Self {
        self.style.guards_formulas = false;
        self
    }

    fn write_rows(&mut self) -> StepResult {
        let header: Vec<SqlValue> =
            self.rows.columns.iter().filter(|_| self.file.is_empty()).map(SqlValue::from).collect();
        let (out, width) = (&mut self.file.pending, self.rows.columns.len().max(1));
        for row in header.chunks(width).chain(self.rows.values.chunks(width)) {
            for (index, value) in row.iter().enumerate() {
                out.extend((index > 0).then_some(self.style.separator));
                match value {
                    SqlValue::Null => self.style.write_text(out, "", width),
                    SqlValue::Bool(flag) => write!(out, "{flag}")?,
                    SqlValue::Int(number) => write!(out, "{number}")?,
                    SqlValue::Float(number) => write!(out, "{number}")?,
                    SqlValue::Text(text) => self.style.write_text(out, text, width),
                    SqlValue::Bytes(_) => {
                        let field = &self.rows.columns[index];
                        return Err(format!(
                            "field `{field}` is bytes, which CSV cannot hold; write it as text"
                        )
                        .into());
                    }
                }
            }
            out.push(b'\n');
        }
        Ok(())
    }
}

impl<T: Serialize> Writer<T> for CsvWriter {
    fn write(&mut self, items: &[T], _: &mut Step) -> StepResult {
        self.rows.fill(items)?;
        self.write_rows()
    }

    fn rewind(&mut self, to: Option<&Checkpoint>, step: &mut Step) -> StepResult {
        self.file.rewind(to, step)?;
        // A header that is known goes in now, since no item may come.
        self.rows.values.clear();
        self.write_rows()
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        Some(self.file.checkpoint())
    }

    fn flush(&mut self) -> StepResult {
        self.file.flush()
    }
}

impl Style {
    /// The `csv` crate quotes neither spaces at the ends nor the separators of other locales, by which a
    /// spreadsheet could start a new cell, and so a formula, in the middle of the text.
    fn write_text(self, out: &mut Vec<u8>, text: &str, width: usize) {
        let is_formula = self.guards_formulas
            && (text.starts_with(['\t', '\r'])
                || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']))
            && !is_signed_number(text);
        let is_special =
            |byte: u8| byte == self.separator || matches!(byte, b'"' | b'\n' | b'\r' | b',' | b';' | b'\t');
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
}

/// Decimal types serialize as text.
fn is_signed_number(text: &str) -> bool {
    text.strip_prefix(['-', '+']).is_some_and(|digits| {
        digits.starts_with(|c: char| c.is_ascii_digit()) && digits.parse::<f64>().is_ok()
    })
}
