//! Finds a CSV file's separator and header, by the columns that the item's type asks for.

use std::io::Read;

use csv::StringRecord;
use scheduled_cron::keys::quoted;
use serde::de::{self, DeserializeOwned, Visitor};

use super::{StepResult, input_file::Source};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down a header may be.
const MOST_LINES: usize = 200;
const MOST_BYTES: u64 = 256 << 10;

pub(super) struct Header {
    pub separator: u8,
    /// Spelt as the type spells them, where it has such a field.
    pub names: StringRecord,
    /// The header's own cells, with any empty ones at its end.
    pub cells: usize,
    /// The header's offset and line.
    pub start: (u64, u64),
}

/// `E-Mail `, `email` and `EMAIL` are one name.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Short names, and names that differ in a number as `line1` and `line2` do, are no slips.
fn is_slip_of(cell: &str, field: &str) -> bool {
    let letters = |name: &str| name.replace(char::is_numeric, "");
    field.chars().count() >= 5 && letters(cell) != letters(field) && strsim::osa_distance(cell, field) == 1
}

pub(super) fn find<T: DeserializeOwned>(source: &Source, separator: Option<u8>) -> StepResult<Header> {
    let mut top = Vec::new();
    source.text()?.take(MOST_BYTES).read_to_end(&mut top).map_err(|error| source.blame(error))?;
    let fields = fields_of::<T>();
    let field_for = |cell: &str| {
        fields
            .iter()
            .find(|field| **field == cell)
            .or_else(|| fields.iter().find(|field| plain(field) == plain(cell)))
            .copied()
    };

    // The row that names the most fields wins. For a type with no fields, the first that has two names.
    let mut best: Option<(_, _, _, _)> = None;
    for (start, line) in line_starts(&top).take(if fields.is_empty() { 5 } else { MOST_LINES }) {
        for separator in separator.map_or(SEPARATORS.to_vec(), |given| vec![given]) {
            let cells = first_row(&top[start..], separator);
            let named =
                fields.iter().filter(|field| cells.iter().any(|cell| field_for(cell) == Some(field))).count();
            let score = (
                named,
                if fields.is_empty() {
                    cells.iter().filter(|cell| !cell.is_empty()).count()
                } else {
                    usize::from(cells.len() > 1)
                },
            );
            if best.as_ref().is_none_or(|(best, ..)| score > *best) {
                best = Some((score, cells, separator, (start as u64, line)));
            }
        }
        if best.as_ref().is_some_and(
            |((named, width), ..)| if fields.is_empty() { *width > 1 } else { *named == fields.len() },
        ) {
            break;
        }
    }
    let Some((_, cells, separator, start)) = best.filter(|((named, _), ..)| *named > 0 || fields.is_empty())
    else {
        return Err(source.blame(match () {
            () if top.trim_ascii().is_empty() => "the file is empty; it needs at least a header".to_owned(),
            () if top.contains(&0) => {
                "this is not text, or is UTF-16 with no byte-order mark; save it as CSV in UTF-8".to_owned()
            }
            () => format!(
                "none of the first {MOST_LINES} lines is a header; add one with the columns `{}`",
                fields.join(",")
            ),
        }));
    };
    let known: Vec<_> = cells.iter().map(|cell| field_for(cell)).collect();
    if let Some((_, twice)) =
        known.iter().enumerate().find(|(index, field)| field.is_some() && known[..*index].contains(field))
    {
        return Err(source.blame(format!(
            "line {}: two columns are named {}; rename or drop one",
            start.1,
            quoted(twice.unwrap_or_default())
        )));
    }
    // An optional field would be empty in every row.
    let unused = || cells.iter().zip(&known).filter(|(_, field)| field.is_none()).map(|(cell, _)| cell);
    for field in
        fields.iter().filter(|field| !known.iter().flatten().any(|found| plain(found) == plain(field)))
    {
        if let Some(cell) = unused().find(|cell| is_slip_of(&plain(cell), &plain(field))) {
            return Err(source.blame(format!(
                "line {}: column {} looks like a misspelt {}; rename it, or give the item a field for it",
                start.1,
                quoted(cell),
                quoted(field)
            )));
        }
    }
    let width = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    let names = cells.iter().zip(&known).take(width).map(|(cell, field)| field.unwrap_or(cell)).collect();
    Ok(Header { separator, names, cells: cells.len(), start })
}

/// The offset and number of each line that is not blank.
fn line_starts(text: &[u8]) -> impl Iterator<Item = (usize, u64)> {
    let ends_line = move |index: &usize| {
        text[*index] == b'\n' || text[*index] == b'\r' && text.get(index + 1) != Some(&b'\n')
    };
    let starts = std::iter::once(0).chain((0..text.len()).filter(ends_line).map(|end| end + 1));
    starts.zip(1..).filter(|(start, _)| !matches!(text.get(*start), None | Some(b'\r' | b'\n')))
}

fn first_row(text: &[u8], separator: u8) -> Vec<String> {
    // As in the rows, spaces may come before a cell's opening quote.
    let line = &text[..memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())];
    let tightened = memchr::memmem::find(line, b" \"").map(|_| {
        line.split(|byte| *byte == separator)
            .map(<[u8]>::trim_ascii_start)
            .collect::<Vec<_>>()
            .join(&separator)
    });
    let text = tightened.as_deref().unwrap_or(text);
    let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(separator).from_reader(text);
    let row = reader.byte_records().next().and_then(Result::ok).unwrap_or_default();
    row.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect()
}

/// The fields of a struct, which `serde` hands to a deserializer. Other types have none.
fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for Probe<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only the fields are wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields: &[&str] = &[];
    drop(T::deserialize(Probe(&mut fields)));
    fields
}
