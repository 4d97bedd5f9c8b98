//! From a CSV row to an item, or to an error that names the column.

use csv::{DeserializeError, DeserializeErrorKind, StringRecord};
use scheduled_cron::keys::quoted;
use serde::de::DeserializeOwned;

use super::{StepError, StepResult, csv_header::Header};

pub(super) fn read<T: DeserializeOwned>(record: &mut StringRecord, header: &Header) -> StepResult<T> {
    loop {
        let error = match record.deserialize(Some(&header.names)) {
            Ok(item) => return Ok(item),
            Err(error) => error,
        };
        let csv::ErrorKind::Deserialize { err: error, .. } = error.kind() else {
            return Err(error.to_string().into());
        };
        let column = error.field().map(|index| index as usize);
        // Only the item's type can say that a column is a flag, and it takes just `true` and `false`.
        if let (DeserializeErrorKind::ParseBool(_), Some(column)) = (error.kind(), column)
            && let Some(flag) = flag(&record[column])
        {
            *record = record
                .iter()
                .enumerate()
                .map(|(index, cell)| if index == column { flag } else { cell })
                .collect();
            continue;
        }
        let column = column.or_else(|| column_at_fault::<T>(error, record, header));
        return Err(explain(&error.kind().to_string(), column, record, header));
    }
}

fn flag(cell: &str) -> Option<&'static str> {
    match cell.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some("true"),
        "false" | "f" | "no" | "n" | "0" => Some("false"),
        _ => None,
    }
}

/// `csv` does not know where an error of a field's own type, such as a date, came from. It is the
/// last column of the shortest start of the row that gives that error.
fn column_at_fault<T: DeserializeOwned>(
    error: &DeserializeError,
    record: &StringRecord,
    header: &Header,
) -> Option<usize> {
    let fails_up_to = |last: usize| {
        let start = |cells: &StringRecord| StringRecord::from_iter(cells.iter().take(last + 1));
        start(record).deserialize::<T>(Some(&start(&header.names))).is_err_and(
            |other| matches!(other.kind(), csv::ErrorKind::Deserialize { err, .. } if err.kind() == error.kind()),
        )
    };
    let columns = Vec::from_iter(0..record.len());
    columns.get(columns.partition_point(|last| !fails_up_to(*last))).copied()
}

fn explain(cause: &str, column: Option<usize>, record: &StringRecord, header: &Header) -> StepError {
    match (column, cause.strip_prefix("missing field ")) {
        // Every row would fail, so this is no reason to skip one.
        (_, Some(column)) => {
            let found = quoted(&header.names.iter().collect::<Vec<_>>().join(", "));
            StepError::fatal(format!(
                "the header on line {} has no column {column}, only {found}; add or rename it",
                header.start.1
            ))
        }
        (Some(index), _) => {
            format!("column {} has {}: {cause}", quoted(&header.names[index]), quoted(&record[index])).into()
        }
        (None, _) => cause.into(),
    }
}
