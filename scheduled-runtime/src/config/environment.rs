//! `SCHEDULED_POOL_SIZE`, `SCHEDULED_JOBS__SETTLE__CRON` and their kin.

use scheduled_cron::keys::{nearest, quoted};

use super::{Entry, Layer, settings::NAMES};
use crate::{Error, Result, log::say};

const PREFIX: &str = "SCHEDULED_";

/// Adds the variables to the file's entries.
pub(super) fn read(jobs: &[&str], pools: &[String], entries: &mut Vec<Entry>) -> Result<()> {
    let mut variables: Vec<_> = std::env::vars_os().collect();
    variables.sort();
    for (variable, value) in variables {
        let variable = variable.to_string_lossy();
        let Some(name) = variable.strip_prefix(PREFIX).map(str::to_lowercase) else { continue };
        // These count only if nothing else sets the store, and are then refused.
        let lost_store = match name.as_str() {
            "store" if value.is_empty() => Some(quoted(&variable)),
            "store_url" | "store_uri" | "database_url" | "db_url" if !value.is_empty() => {
                Some(format!("{} is not `{PREFIX}STORE`", quoted(&variable)))
            }
            _ => None,
        };
        if let Some(place) = lost_store {
            entries.insert(
                0,
                Entry {
                    place: place.into(),
                    layer: Layer::Environment,
                    ..Entry::from_builder(&["store"], String::new().into())
                },
            );
        }
        // Container tools pass a variable that was not set on as an empty one.
        if name == "config" || value.is_empty() {
            continue;
        }
        let place = quoted(&variable);
        let blame = |problem: &str| Error::config(format!("{place}: {problem}"));
        let Some(path) = path(&name, jobs, pools).map_err(|problem| blame(&problem))? else {
            // Kubernetes and users' own placeholders make variables with our prefix too.
            say!(WARN, "{place} is not a setting, and is ignored");
            continue;
        };
        let value = value.into_string().map_err(|_| blame("the value is not UTF-8 text; set it again"))?;
        entries.push(Entry { path, value: value.into(), place: place.into(), layer: Layer::Environment });
    }
    Ok(())
}

fn path(name: &str, jobs: &[&str], pools: &[String]) -> Result<Option<Vec<String>>, String> {
    let path = if let Some((job, key)) = name.strip_prefix("jobs__").and_then(|rest| rest.rsplit_once("__")) {
        vec!["jobs", spelled_as(job, jobs)?, key]
    } else if let Some(pool) = name.strip_prefix("pools__") {
        vec!["pools", spelled_as(pool, pools)?]
    } else if name.starts_with("jobs_") {
        return Err(
            "a job's key is set as `SCHEDULED_JOBS__<JOB>__<KEY>`, with two underscores in each place"
                .to_owned(),
        );
    } else if NAMES.contains(&name.replace("__", ".").as_str()) {
        name.split("__").collect()
    } else {
        return match nearest(name, NAMES) {
            Some(meant) => Err(format!(
                "there is no such setting; did you mean `{PREFIX}{}`?",
                meant.replace('.', "__").to_uppercase()
            )),
            None => Ok(None),
        };
    };
    Ok(Some(path.into_iter().map(str::to_owned).collect()))
}

/// A variable's name has neither letter case nor punctuation, so `nightly-report` is `NIGHTLY_REPORT`.
fn spelled_as<'a>(written: &'a str, names: &'a [impl AsRef<str>]) -> Result<&'a str, String> {
    let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
    let mut matches = names.iter().map(AsRef::as_ref).filter(|name| plain(name) == plain(written));
    match matches.next() {
        Some(first) => match matches.find(|other| *other != first) {
            Some(second) => Err(format!(
                "this could mean {} or {}; set it in the settings file",
                quoted(first),
                quoted(second)
            )),
            None => Ok(first),
        },
        None => Ok(written),
    }
}
