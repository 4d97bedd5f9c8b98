//! From the `#[scheduled]` functions in the program, and the settings, to jobs and handlers.

use scheduled_cron::keys::{Key, Value, did_you_mean, quoted};

use crate::{
    Error, ErrorKind, Result,
    config::{JobKeys, Sources},
    engine::NewJob,
    handler::{Handler, Handlers},
    state::States,
};

/// What the attribute registers for one function.
#[doc(hidden)]
pub struct Declaration {
    pub name: &'static str,
    pub place: &'static str,
    pub attributes: &'static [&'static [(Key, Literal)]],
    pub bind: fn(&States) -> Result<Handler, String>,
}

inventory::collect!(Declaration);

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Literal {
    Text(&'static str),
    Number(i128),
    Flag(bool),
}

impl From<Literal> for Value {
    fn from(literal: Literal) -> Self {
        match literal {
            Literal::Text(text) => Self::Text(text.into()),
            Literal::Number(number) => Self::Number(number),
            Literal::Flag(flag) => Self::Flag(flag),
        }
    }
}

pub(crate) fn declared_names() -> Vec<&'static str> {
    let mut names: Vec<_> = inventory::iter::<Declaration>().map(|declaration| declaration.name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The declared jobs in the order of their ids, since the linker's order is not stable.
pub(crate) fn declared_jobs(
    only: Option<&[String]>,
    sources: &Sources,
    states: &States,
) -> Result<(Vec<NewJob<Handler>>, Handlers)> {
    let names = declared_names();
    if let Some(unknown) = only.into_iter().flatten().find(|name| !names.contains(&name.as_str())) {
        let problem = format!(
            "`only` names {}, which is no `#[scheduled]` function; {}",
            quoted(unknown),
            did_you_mean(unknown, &names)
        );
        return Err(Error::new(ErrorKind::UnknownJob, problem));
    }
    let is_wanted =
        |declaration: &&Declaration| only.is_none_or(|only| only.iter().any(|name| name == declaration.name));
    let mut declarations: Vec<_> = inventory::iter::<Declaration>().filter(is_wanted).collect();
    declarations.sort_by_key(|declaration| (declaration.name, declaration.place));
    if let Some([first, second]) =
        declarations.array_windows().find(|[first, second]| first.name == second.name)
    {
        let problem = format!(
            "two functions have this id, at {} and at {}; give one a `name = \"…\"`",
            first.place, second.place
        );
        return Err(Error::of_job(ErrorKind::DuplicateJob, first.name, problem));
    }
    let jobs = declarations
        .iter()
        .map(|declaration| job(declaration, sources, states))
        .collect::<Result<Vec<_>>>()?;
    let handlers = declarations
        .iter()
        .zip(&jobs)
        .map(|(declaration, job)| (declaration.name, (job.handler.clone(), job.options.clone())));
    let handlers = Handlers(handlers.collect());
    Ok((jobs, handlers))
}

fn job(declaration: &Declaration, sources: &Sources, states: &States) -> Result<NewJob<Handler>> {
    let Declaration { name, place, .. } = *declaration;
    let blame = |problem: String| Error::config(format!("{place}: job {}: {problem}", quoted(name)));
    scheduled_cron::keys::check_id(name).map_err(blame)?;
    let attributes =
        declaration.attributes.iter().map(|keys| keys.iter().map(|&(key, literal)| (key, literal.into())));
    let mut keys = JobKeys::declared(name, place, attributes);
    sources.override_job(&mut keys)?;
    let (mut triggers, options) = keys.read(sources)?;
    let handler = (declaration.bind)(states).map_err(blame)?.named(name);
    Ok(NewJob {
        id: name.into(),
        handler,
        trigger: triggers.remove(0),
        more_triggers: triggers,
        options,
        data: None,
        declared: true,
    })
}
