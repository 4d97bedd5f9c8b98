//! Request bodies that hold the attribute's keys. Both their reading and their schemas come from
//! the one list of those keys.

use scheduled_cron::keys::{Key, Kind, Value};
use serde_json::{Map, Value as Json, json};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema},
};

use crate::admin::{
    job_keys::Given,
    problem::{Answer, Problem},
};

pub(super) struct NewJob {
    pub id: String,
    pub handler: String,
    pub data: Json,
    pub keys: Given,
}

pub(super) struct Patch {
    pub data: Option<Json>,
    pub paused: Option<bool>,
    pub keys: Given,
}

impl NewJob {
    pub fn read(mut fields: Map<String, Json>) -> Answer<Self> {
        let mut text = |name: &str| match fields.remove(name) {
            Some(Json::String(text)) => Ok(text),
            _ => Err(Problem::invalid(format!(
                "`{name}` is missing or is not a string; send `{{\"id\": \"…\", \"handler\": \"…\"}}` and a schedule"
            ))),
        };
        let (id, handler) = (text("id")?, text("handler")?);
        Ok(Self {
            id,
            handler,
            data: fields.remove("data").unwrap_or_default(),
            keys: keys(fields, &["id", "handler", "data"])?,
        })
    }
}

impl Patch {
    pub fn read(mut fields: Map<String, Json>) -> Answer<Self> {
        let paused = fields.remove("paused").map(|paused| {
            paused.as_bool().ok_or_else(|| Problem::invalid("`paused` takes `true` or `false`"))
        });
        Ok(Self {
            paused: paused.transpose()?,
            data: fields.remove("data"),
            keys: keys(fields, &["data", "paused"])?,
        })
    }
}

fn keys(fields: Map<String, Json>, others: &[&str]) -> Answer<Given> {
    let read = |(name, value): (String, Json)| {
        let key: Key = name.parse().map_err(|_| Problem::invalid(Key::explain_unknown(&name, others)))?;
        let value = match (key.kind(), value) {
            (_, Json::Null) => None,
            (Kind::Text, Json::String(text)) => Some(text.into()),
            (Kind::Flag, Json::Bool(flag)) => Some(Value::Flag(flag)),
            (Kind::Number, Json::Number(number)) => {
                Some(number.as_i128().map_or_else(|| number.to_string().into(), Value::Number))
            }
            _ => return Err(Problem::invalid(key.explain_kind())),
        };
        Ok((key, value))
    };
    fields.into_iter().map(read).collect()
}

fn schema(mut properties: Json, required: &[&str], example: &Json) -> RefOr<Schema> {
    for key in Key::ALL {
        let kind = match key.kind() {
            Kind::Text => "string",
            Kind::Number => "integer",
            Kind::Flag => "boolean",
        };
        properties[key.name()] = json!({ "type": [kind, "null"], "description": format!("As in the attribute: {}.", key.usage()) });
    }
    properties["data"] = json!({ "type": ["object", "array", "string", "number", "boolean", "null"], "description": "Any JSON, up to 1 MiB." });
    let schema = json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false, "examples": [example] });
    RefOr::T(Schema::Object(serde_json::from_value(schema).expect("this is a schema")))
}

impl PartialSchema for NewJob {
    fn schema() -> RefOr<Schema> {
        let example = json!({ "id": "countdown", "handler": "hello", "fixed_rate": "2s", "times": 20, "data": { "name": "Ada" } });
        schema(
            json!({ "id": { "type": "string", "minLength": 1, "maxLength": 200 }, "handler": { "type": "string" } }),
            &["id", "handler"],
            &example,
        )
    }
}

impl PartialSchema for Patch {
    fn schema() -> RefOr<Schema> {
        schema(json!({ "paused": { "type": "boolean" } }), &[], &json!({ "cron": "0 30 9 * * MON-FRI" }))
    }
}

impl ToSchema for NewJob {}
impl ToSchema for Patch {}
