use std::{collections::VecDeque, marker::PhantomData, sync::Arc};

use scheduled_cron::keys::{did_you_mean, quoted};
use serde::de::{
    self, DeserializeOwned, IntoDeserializer, Visitor,
    value::{Error, MapDeserializer},
};

use super::{Checkpoint, Place, Reader, Step, StepError, StepResult, not_open};
use crate::{batch::repository::Connection, sql::SqlRow, sql_value::SqlValue};

const PAGE: usize = 2000;

/// Reads a query on the store's database into a struct whose fields are named as its columns.
///
/// It asks for a page at a time, in the order of a key, so it holds no transaction open and a
/// restart goes on after the last key. Cast decimals, times and UUIDs to text in the query.
pub struct SqlReader<T> {
    query: String,
    key: String,
    values: Vec<SqlValue>,
    connection: Option<Arc<Connection>>,
    columns: Vec<String>,
    page: VecDeque<(SqlValue, SqlRow)>,
    has_more_pages: bool,
    last_key: Option<SqlValue>,
    item: PhantomData<fn() -> T>,
}

impl<T> SqlReader<T> {
    /// `query` is a `SELECT` with no `ORDER BY`. `key` is one of its columns: unique, never null,
    /// and best indexed.
    pub fn new(query: impl Into<String>, key: impl Into<String>) -> Self {
        Self {
            query: query.into(),
            key: key.into(),
            values: Vec::new(),
            connection: None,
            columns: Vec::new(),
            page: VecDeque::new(),
            has_more_pages: true,
            last_key: None,
            item: PhantomData,
        }
    }

    /// The value for the query's next `?`.
    #[must_use]
    pub fn bind(mut self, value: impl Into<SqlValue>) -> Self {
        self.values.push(value.into());
        self
    }

    fn select(&self, rest: &str, more_values: Option<SqlValue>) -> StepResult<Vec<SqlRow>> {
        let connection = self.connection.as_ref().ok_or_else(not_open)?;
        let key = format!("page.{}", connection.backend().quote(&self.key));
        let sql = format!(
            "SELECT * FROM (\n{}\n) AS page {}",
            self.query.trim().trim_end_matches(';'),
            rest.replace("{key}", &key)
        );
        let values: Vec<_> = self.values.iter().cloned().chain(more_values).collect();
        Ok(connection.block_on(async {
            let mut link = connection.steps_link().await?;
            // This also learns the session's number.
            crate::sql::within(crate::time::MINUTE, link.clock()).await?;
            connection.watching(link.session, link.query(&sql, &values)).await
        })?)
    }

    /// One row more is read than kept, to see that the key does not repeat across pages.
    fn next_page(&mut self) -> StepResult {
        let after = if self.last_key.is_some() { "WHERE {key} > ? " } else { "" };
        let rows =
            self.select(&format!("{after}ORDER BY {{key}} LIMIT {}", PAGE + 1), self.last_key.clone())?;
        self.has_more_pages = rows.len() > PAGE;
        let Some(first) = rows.first() else { return Ok(()) };
        self.columns = first.columns().into_iter().map(str::to_owned).collect();
        let missing = || {
            format!(
                "the query has no column {}; {}",
                quoted(&self.key),
                did_you_mean(&self.key, &self.columns)
            )
        };
        let index = self
            .columns
            .iter()
            .position(|column| column.eq_ignore_ascii_case(&self.key))
            .ok_or_else(missing)?;
        // It would be sorted without regard to letter case, and compared with it.
        if first.type_name(index).to_ascii_lowercase().ends_with("citext") {
            return Err(format!(
                "the key {} is `citext`, so paging by it would lose rows; cast it to text in the query",
                quoted(&self.key)
            )
            .into());
        }
        for row in rows {
            let key = row.value(index)?;
            if self.page.back().is_some_and(|(previous, _)| *previous == key) {
                return Err(format!("the key {} has the value {key} twice, so paging by it would lose rows; choose a unique column", quoted(&self.key)).into());
            }
            self.page.push_back((key, row));
        }
        self.page.truncate(PAGE);
        Ok(())
    }
}

impl<T: DeserializeOwned + Clone + Send + 'static> Reader for SqlReader<T> {
    type Item = T;

    fn open(&mut self, from: Option<&Checkpoint>, step: &mut Step) -> StepResult {
        self.connection = Some(Arc::clone(step.session.database()?));
        self.last_key = from.map(Checkpoint::get).transpose()?.flatten();
        if !self.select("WHERE {key} IS NULL LIMIT 1", None)?.is_empty() {
            return Err(format!(
                "the key {} is null in some row, which paging by it would lose; choose another column",
                quoted(&self.key)
            )
            .into());
        }
        Ok(())
    }

    fn read(&mut self) -> StepResult<Option<T>> {
        if self.page.is_empty() && self.has_more_pages {
            self.next_page().map_err(StepError::fatal)?;
        }
        let Some((key, row)) = self.page.pop_front() else { return Ok(None) };
        self.last_key = Some(key);
        let cells = self
            .columns
            .iter()
            .enumerate()
            .map(|(index, name)| (name.as_str(), Cell { row: &row, index, name }));
        Ok(Some(T::deserialize(MapDeserializer::<_, Error>::new(cells))?))
    }

    fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint::new(&self.last_key)
    }

    fn place(&self) -> Option<Place> {
        self.last_key.as_ref().map(|key| Place::Key(key.to_string()))
    }
}

/// A value that is decoded only if the struct has a field for it.
struct Cell<'a> {
    row: &'a SqlRow,
    index: usize,
    name: &'a str,
}

impl Cell<'_> {
    fn visit<T>(&self, visit: impl FnOnce(SqlValue) -> Result<T, Error>) -> Result<T, Error> {
        let value = self.row.value(self.index).map_err(de::Error::custom)?;
        visit(value).map_err(|error| de::Error::custom(format!("column {}: {error}", quoted(self.name))))
    }
}

fn visit_as_it_is<'de, V: Visitor<'de>>(value: SqlValue, visitor: V) -> Result<V::Value, Error> {
    match value {
        SqlValue::Null => visitor.visit_unit(),
        SqlValue::Bool(flag) => visitor.visit_bool(flag),
        SqlValue::Int(number) => visitor.visit_i64(number),
        SqlValue::Float(number) => visitor.visit_f64(number),
        SqlValue::Text(text) => visitor.visit_string(text),
        SqlValue::Bytes(bytes) => visitor.visit_byte_buf(bytes),
    }
}

impl<'de> de::Deserializer<'de> for Cell<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.visit(|value| visit_as_it_is(value, visitor))
    }

    /// SQLite and MySQL keep a boolean as a number.
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.visit(|value| match value {
            SqlValue::Int(number @ (0 | 1)) => visitor.visit_bool(number == 1),
            other => visit_as_it_is(other, visitor),
        })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.visit(|value| Ok(value == SqlValue::Null))? {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.visit(|value| visitor.visit_enum(value.to_string().into_deserializer()))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier
    }
}

impl IntoDeserializer<'_, Error> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
