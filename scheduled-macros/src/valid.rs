//! Everything that can be checked at compile time.

use jiff::tz::TimeZoneDatabase;
use quote::ToTokens;
use scheduled_cron::keys::{
    Key, KeyError, Keys, MAX_TRIGGERS, Value, check_id, expand_placeholders, has_placeholder,
};
use syn::{Error, FnArg, Result, Safety, Signature, Type};

use crate::attr::{Argument, Attribute, Given};

pub fn signature(signature: &Signature) -> Result<()> {
    let refuse = |tokens: &dyn ToTokens, message: &str| Err(Error::new_spanned(tokens, message));
    if !signature.generics.params.is_empty() {
        return refuse(
            &signature.generics,
            "a scheduled function cannot be generic; call it from one that names the types",
        );
    }
    if let Safety::Unsafe(token) = &signature.safety {
        return refuse(token, "a scheduled function cannot be `unsafe`; put an `unsafe` block inside it");
    }
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(receiver) => {
                return refuse(
                    receiver,
                    "a scheduled function cannot take `self`; write a free function that takes `State<YourType>`, \
                     and give the value to `Scheduler::builder().state(…)`",
                );
            }
            FnArg::Typed(typed) if matches!(*typed.ty, Type::ImplTrait(_) | Type::Reference(_)) => {
                return refuse(
                    &typed.ty,
                    "a scheduled function takes only `Context` and `State<T>`, by value",
                );
            }
            FnArg::Typed(_) => {}
        }
    }
    Ok(())
}

pub fn attributes(attributes: &[Attribute]) -> Result<()> {
    if let Some(extra) = attributes.get(MAX_TRIGGERS) {
        return Err(Error::new(
            extra.span,
            format!("a job has at most {MAX_TRIGGERS} triggers; join some with cron lists"),
        ));
    }
    for attribute in attributes {
        let arguments: Vec<_> = attribute.arguments.iter().collect();
        read(&arguments)?.check_trigger().map_err(|message| Error::new(attribute.span, message))?;
    }
    let of_job = agreed_job_keys(attributes)?;
    read(&of_job)?.check_job().map_err(|error| point_at(&of_job, &error))?;
    name(attributes)
}

/// Zone names come from the bundled database, so that a build does not depend on the machine.
fn read(arguments: &[&Argument]) -> Result<Keys> {
    let mut values = arguments
        .iter()
        .map(|argument| Ok((argument.key, known_value(argument)?)))
        .collect::<Result<Vec<_>>>()?;
    let is_late = |key| arguments.iter().any(|argument| argument.key == key && is_read_at_start_up(argument));
    for (key, value) in &mut values {
        // Stand-ins that cannot clash with whatever the other keys say.
        match key {
            Key::Cron if is_late(Key::Cron) || is_late(Key::Dialect) => *value = Value::Text("@daily".into()),
            Key::StartAt if is_late(Key::StartAt) => *value = Value::Text("1970-01-01T00:00:00Z".into()),
            Key::EndAt if is_late(Key::EndAt) => *value = Value::Text("9999-01-01T00:00:00Z".into()),
            _ => {}
        }
    }
    let zones = TimeZoneDatabase::bundled();
    for argument in arguments {
        check_default(argument, &values, &zones).map_err(|error| point_at(arguments, &error))?;
    }
    Keys::read(&values, &zones).map_err(|error| point_at(arguments, &error))
}

fn is_read_at_start_up(argument: &Argument) -> bool {
    matches!(&argument.given, Given::Literal(Value::Text(text)) if has_placeholder(text))
}

/// The value, or a valid stand-in where it is known only later.
fn known_value(argument: &Argument) -> Result<Value> {
    match &argument.given {
        Given::Literal(Value::Text(text)) if has_placeholder(text) => {
            expand_placeholders(text, |_| Some("set".to_owned()))
                .map_err(|message| Error::new(argument.value_span, message))?;
            Ok(Value::Text(argument.key.example().into()))
        }
        Given::Literal(value) => Ok(value.clone()),
        Given::Constant(_) => Ok(Value::Number(1)),
    }
}

/// A placeholder's default is used as it stands, so it is checked like any literal.
fn check_default(
    argument: &Argument,
    others: &[(Key, Value)],
    zones: &TimeZoneDatabase,
) -> std::result::Result<(), KeyError> {
    if let Given::Literal(Value::Text(text)) = &argument.given
        && has_placeholder(text)
        && let Ok(default) = expand_placeholders(text, |_| None)
    {
        let dialect = others.iter().filter(|(key, _)| *key == Key::Dialect && argument.key == Key::Cron);
        let values: Vec<_> = dialect.cloned().chain([(argument.key, default.into())]).collect();
        Keys::read(&values, zones)?;
    }
    Ok(())
}

fn point_at(arguments: &[&Argument], error: &KeyError) -> Error {
    let argument = arguments.iter().rfind(|argument| argument.key == error.key);
    let span = argument.map(|argument| if error.in_value { argument.value_span } else { argument.key_span });
    Error::new(span.unwrap_or_else(proc_macro2::Span::call_site), &error.message)
}

/// The keys that belong to the whole job, each once.
fn agreed_job_keys(attributes: &[Attribute]) -> Result<Vec<&Argument>> {
    let mut agreed: Vec<&Argument> = Vec::new();
    for argument in attributes
        .iter()
        .flat_map(|attribute| &attribute.arguments)
        .filter(|argument| !argument.key.is_of_trigger())
    {
        match agreed.iter().find(|earlier| earlier.key == argument.key) {
            None => agreed.push(argument),
            Some(earlier) if earlier.given.text() == argument.given.text() => {}
            Some(earlier) => {
                return Err(Error::new(
                    argument.value_span,
                    disagreement(argument.key.name(), &earlier.given.text()),
                ));
            }
        }
    }
    Ok(agreed)
}

fn name(attributes: &[Attribute]) -> Result<()> {
    let mut names = attributes.iter().filter_map(|attribute| attribute.name.as_ref());
    let Some(first) = names.next() else { return Ok(()) };
    check_id(&first.value()).map_err(|message| Error::new(first.span(), message))?;
    match names.find(|name| name.value() != first.value()) {
        Some(other) => Err(Error::new(other.span(), disagreement("name", &format!("`{}`", first.value())))),
        None => Ok(()),
    }
}

fn disagreement(key: &str, earlier: &str) -> String {
    format!("`{key}` is {earlier} in an attribute above, and it holds for the whole job; write it once")
}
