//! Flat structs as rows of values, through `serde`.

use serde::{
    Serialize,
    de::value::Error,
    ser::{self, Error as _, Impossible},
};

use crate::sql_value::SqlValue;

/// The rows of one chunk, one after another.
#[derive(Default)]
pub(super) struct Rows {
    /// Those of the first item ever, which all others must have too.
    pub columns: Vec<String>,
    pub values: Vec<SqlValue>,
}

impl Rows {
    pub fn fill<T: Serialize>(&mut self, items: &[T]) -> Result<(), Error> {
        self.values.clear();
        for item in items {
            let is_first = self.columns.is_empty();
            let result = item.serialize(Cell(Some(Row { rows: self, index: 0, is_first })));
            if result.is_err() && is_first {
                self.columns.clear();
            }
            if result?.is_some() || self.columns.is_empty() {
                return Err(Error::custom("an item must be a struct or a map, with a field for each column"));
            }
        }
        Ok(())
    }
}

struct Row<'a> {
    rows: &'a mut Rows,
    index: usize,
    is_first: bool,
}

impl Row<'_> {
    fn name(&mut self, name: &str) -> Result<(), Error> {
        if self.is_first {
            self.rows.columns.push(name.to_owned());
        } else if self.rows.columns.get(self.index).is_none_or(|column| column != name) {
            return Err(self.differs());
        }
        self.index += 1;
        Ok(())
    }

    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        let value = value.serialize(Cell(None)).map_err(|error| {
            Error::custom(format!("field `{}`: {error}", self.rows.columns[self.index - 1]))
        })?;
        self.rows.values.extend(value);
        Ok(())
    }

    fn finish(self) -> Result<Option<SqlValue>, Error> {
        if self.index == self.rows.columns.len() { Ok(None) } else { Err(self.differs()) }
    }

    fn differs(&self) -> Error {
        Error::custom(format!(
            "every item must have the fields `{}`, in that order; drop any `skip_serializing_if`",
            self.rows.columns.join(", ")
        ))
    }
}

impl ser::SerializeStruct for Row<'_> {
    type Ok = Option<SqlValue>;
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
        self.name(name).and_then(|()| self.value(value))
    }

    fn end(self) -> Result<Self::Ok, Error> {
        self.finish()
    }
}

impl ser::SerializeMap for Row<'_> {
    type Ok = Option<SqlValue>;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        match key.serialize(Cell(None))? {
            Some(SqlValue::Text(name)) => self.name(&name),
            _ => Err(Error::custom("the name of a column must be text")),
        }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.value(value)
    }

    fn end(self) -> Result<Self::Ok, Error> {
        self.finish()
    }
}

/// Gives a plain value. At the top, where it has a row to fill, it also takes a struct or a map.
struct Cell<'a>(Option<Row<'a>>);

fn nested() -> Error {
    Error::custom("a list or a nested struct does not fit in a column; flatten it, or turn it into text")
}

macro_rules! plain_values {
    ($($method:ident($value:ident: $type:ty) => $converted:expr;)*) => {$(
        fn $method(self, $value: $type) -> Result<Self::Ok, Error> {
            Ok(Some($converted.into()))
        }
    )*};
}

macro_rules! refused {
    ($($method:ident($($argument:ty),*) -> $kind:ident;)*) => {$(
        type $kind = Impossible<Self::Ok, Error>;

        fn $method(self, $(_: $argument),*) -> Result<Self::$kind, Error> {
            Err(nested())
        }
    )*};
}

fn wide(number: impl TryInto<i64> + ToString + Copy) -> SqlValue {
    number.try_into().map_or_else(|_| number.to_string().into(), SqlValue::Int)
}

impl<'a> ser::Serializer for Cell<'a> {
    type Ok = Option<SqlValue>;
    type Error = Error;
    type SerializeStruct = Row<'a>;
    type SerializeMap = Row<'a>;

    plain_values! {
        serialize_bool(value: bool) => value;
        serialize_i8(value: i8) => wide(value);
        serialize_i16(value: i16) => value;
        serialize_i32(value: i32) => value;
        serialize_i64(value: i64) => value;
        serialize_i128(value: i128) => wide(value);
        serialize_u8(value: u8) => wide(value);
        serialize_u16(value: u16) => wide(value);
        serialize_u32(value: u32) => value;
        serialize_u64(value: u64) => wide(value);
        serialize_u128(value: u128) => wide(value);
        // By way of its digits, so that 0.1 does not become 0.10000000149.
        serialize_f32(value: f32) => value.to_string().parse::<f64>().unwrap_or(value.into());
        serialize_f64(value: f64) => value;
        serialize_char(value: char) => value.to_string();
        serialize_str(value: &str) => value;
        serialize_bytes(value: &[u8]) => value.to_vec();
        serialize_unit_struct(_name: &'static str) => SqlValue::Null;
    }

    refused! {
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant;
    }

    fn serialize_none(self) -> Result<Self::Ok, Error> {
        self.serialize_unit()
    }

    fn serialize_unit(self) -> Result<Self::Ok, Error> {
        Ok(Some(SqlValue::Null))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Self::Ok, Error> {
        value.serialize(self)
    }

    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<Self::Ok, Error> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<Self::Ok, Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Result<Self::Ok, Error> {
        Err(nested())
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Row<'a>, Error> {
        self.0.ok_or_else(nested)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Row<'a>, Error> {
        self.serialize_map(None)
    }
}
