//! Values out of rows.

use sqlx::{Column, Row, ValueRef};

use super::{SqlValue, each_driver};
use crate::{Error, ErrorKind, Result};

/// One row of a result.
pub struct SqlRow(pub(super) NativeRow);

pub(super) enum NativeRow {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::sqlite::SqliteRow),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::postgres::PgRow),
    #[cfg(feature = "mysql")]
    MySql(sqlx::mysql::MySqlRow),
}

impl SqlRow {
    /// The names of the columns, in order.
    pub fn columns(&self) -> Vec<&str> {
        each_driver!(NativeRow, &self.0, row => row.columns().iter().map(Column::name).collect())
    }

    /// The value of a column, counted from 0.
    ///
    /// # Errors
    ///
    /// If there is no such column, or it has a type that [`SqlValue`] lacks. Cast such a column
    /// to text in the query.
    pub fn value(&self, column: usize) -> Result<SqlValue> {
        let value = each_driver!(NativeRow, &self.0, row => {
            let raw = row.try_get_raw(column)?;
            let sql_type = raw.type_info().into_owned();
            // Asking first spares the cost of an error for each type that it is not.
            macro_rules! read_as {
                ($($rust:ty),*) => {
                    $(if fits::<_, $rust>(row, &sql_type) { Some(row.try_get_unchecked::<$rust, _>(column)?.into()) } else)* { None }
                };
            }
            if raw.is_null() { Some(SqlValue::Null) } else { read_as!(i64, String, i32, i16, f64, f32, Vec<u8>) }
        });
        value.or_else(|| self.rarer_value(column)).ok_or_else(|| {
            let name = scheduled_cron::keys::quoted(self.columns()[column]);
            Error::new(ErrorKind::InvalidData, format!("column {name} is not a boolean, an integer, a float, text or bytes; cast it to text in the query"))
        })
    }

    #[cfg(feature = "batch")]
    pub(crate) fn type_name(&self, column: usize) -> &str {
        each_driver!(NativeRow, &self.0, row => sqlx::TypeInfo::name(row.columns()[column].type_info()))
    }

    fn rarer_value(&self, column: usize) -> Option<SqlValue> {
        match &self.0 {
            #[cfg(feature = "mysql")]
            NativeRow::MySql(row) => row.try_get::<u64, _>(column).ok().map(|number| {
                i64::try_from(number).map_or_else(|_| number.to_string().into(), SqlValue::Int)
            }),
            #[allow(unreachable_patterns)]
            other => {
                each_driver!(NativeRow, other, row => row.try_get::<bool, _>(column).ok().map(SqlValue::Bool))
            }
        }
    }

    // Our own tables have only 64-bit integers and UTF-8 text, which MySQL keeps as bytes.

    pub(crate) fn int(&self, column: usize) -> Result<i64> {
        Ok(each_driver!(NativeRow, &self.0, row => row.try_get_unchecked(column))?)
    }

    pub(crate) fn optional_int(&self, column: usize) -> Result<Option<i64>> {
        Ok(each_driver!(NativeRow, &self.0, row => row.try_get_unchecked(column))?)
    }

    pub(crate) fn text(&self, column: usize) -> Result<&str> {
        Ok(each_driver!(NativeRow, &self.0, row => row.try_get_unchecked(column))?)
    }

    pub(crate) fn optional_text(&self, column: usize) -> Result<Option<&str>> {
        Ok(each_driver!(NativeRow, &self.0, row => row.try_get_unchecked(column))?)
    }

    pub(crate) fn key(&self, column: usize) -> Result<String> {
        self.text(column).map(|key| super::from_key(key.to_owned()))
    }

    pub(crate) fn json<T: serde::de::DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.optional_text(column)?.unwrap_or("null")).map_err(|error| {
            Error::new(
                ErrorKind::Store,
                format!("the stored `{}` is damaged: {error}", self.columns()[column]),
            )
        })
    }
}

fn fits<R: Row, T: sqlx::Type<R::Database>>(
    _: &R,
    sql_type: &<R::Database as sqlx::Database>::TypeInfo,
) -> bool {
    T::compatible(sql_type)
}

impl std::fmt::Debug for SqlRow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map()
            .entries(self.columns().into_iter().enumerate().map(|(index, name)| (name, self.value(index))))
            .finish()
    }
}
