//! A job's payload, kept as JSON text.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 1 << 20;
/// Short of the 128 levels that JSON readers commonly stop at, so that a reply can wrap it.
const MAX_DEPTH: usize = 100;

/// A thin pointer, since every job has room for one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Data(pub Arc<String>);

impl Data {
    /// `None` for a value that is JSON's `null`.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Option<Self>> {
        let invalid = |message: String| Error::new(ErrorKind::InvalidData, message);
        let mut json = serde_json::to_string(value)
            .map_err(|error| invalid(format!("the data cannot be written as JSON: {error}")))?;
        if json.len() > MAX_BYTES {
            return Err(invalid(format!(
                "the data has {} bytes as JSON and the limit is 1 MiB; keep it elsewhere and pass a key",
                json.len()
            )));
        }
        if json.matches(['[', '{']).nth(MAX_DEPTH).is_some()
            && serde_json::from_str(&json).map_or(true, |value| depth(&value) > MAX_DEPTH)
        {
            return Err(invalid(format!("the data is nested over {MAX_DEPTH} levels deep; flatten it")));
        }
        json.shrink_to_fit();
        Ok((json != "null").then(|| Self(Arc::new(json))))
    }

    /// No data reads as `null`, so an `Option<T>` takes it.
    pub fn decode<T: DeserializeOwned>(data: Option<&Self>) -> Result<T> {
        serde_json::from_str(data.map_or("null", |data| &data.0)).map_err(|error| {
            let wanted = std::any::type_name::<T>();
            let message = match data {
                Some(_) => format!("the job's data is not a `{wanted}`: {error}"),
                None => format!(
                    "the job has no data; give it some with `Job::data`, or ask for `Option<{wanted}>`"
                ),
            };
            Error::new(ErrorKind::InvalidData, message)
        })
    }
}

fn depth(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        serde_json::Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
