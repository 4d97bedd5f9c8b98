//! `scheduled.toml`, read so that each setting keeps its line.

use std::{
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use scheduled_cron::keys::{Value, quoted};
use toml::de::{DeTable, DeValue};

use super::{Entry, Layer};
use crate::{Error, Result};

const MAX_BYTES: u64 = 4 << 20;

pub(super) fn read(chosen: Option<&Path>) -> Result<Vec<Entry>> {
    let from_environment =
        || std::env::var_os("SCHEDULED_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
    let chosen = chosen.map(Path::to_owned).or_else(from_environment);
    let path = chosen.as_deref().unwrap_or(Path::new("scheduled.toml"));
    let mut text = String::new();
    let problem =
        match std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text)) {
            Ok(bytes) if bytes as u64 > MAX_BYTES => {
                "it is over 4 MiB; check that this is the settings file".to_owned()
            }
            Ok(_) => return parse(&text, &path.display().to_string()),
            Err(error) if error.kind() == ErrorKind::NotFound && chosen.is_none() => return Ok(Vec::new()),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                "it is not UTF-8 text; save it as UTF-8".to_owned()
            }
            Err(error) => format!("{error}; check the path"),
        };
    Err(Error::config(format!("could not read the settings in {}: {problem}", path.display())))
}

pub(super) fn parse(text: &str, name: &str) -> Result<Vec<Entry>> {
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let place = |offset: usize| format!("{name}:{}", 1 + line_ends.partition_point(|end| *end < offset));
    // The error's own display quotes the line, which may hold a password.
    let table = DeTable::parse(text).map_err(|error| {
        Error::config(format!(
            "{}: this is not valid TOML: {}",
            place(error.span().map_or(0, |span| span.start)),
            error.message()
        ))
    })?;
    let mut entries = Vec::new();
    flatten(table.get_ref(), &[], &place, &mut entries)?;
    entries.sort_by_key(|(offset, _)| *offset);
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

fn flatten(
    table: &DeTable,
    parent: &[String],
    place: &impl Fn(usize) -> String,
    entries: &mut Vec<(usize, Entry)>,
) -> Result<()> {
    for (key, value) in table {
        let offset = key.span().start;
        let path = [parent, &[key.get_ref().to_string()]].concat();
        let value = match value.get_ref() {
            // An empty table says nothing, but its name may still be wrong.
            DeValue::Table(inner) if inner.is_empty() => {
                entries.push((
                    offset,
                    Entry {
                        path: [path, vec![String::new()]].concat(),
                        value: Value::Flag(true),
                        place: place(offset).into(),
                        layer: Layer::File,
                    },
                ));
                continue;
            }
            DeValue::Table(inner) => {
                flatten(inner, &path, place, entries)?;
                continue;
            }
            DeValue::String(text) => text.to_string().into(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string().into(), Value::Number),
            DeValue::Float(number) => number.to_string().into(),
            DeValue::Boolean(flag) => Value::Flag(*flag),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Array(_) => {
                let problem = "is a list, and no setting takes one; write one value, and `[jobs.name]` with single brackets";
                return Err(Error::config(format!("{}: {} {problem}", place(offset), quoted(key.get_ref()))));
            }
        };
        entries.push((offset, Entry { path, value, place: place(offset).into(), layer: Layer::File }));
    }
    Ok(())
}
