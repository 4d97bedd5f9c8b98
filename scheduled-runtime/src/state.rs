//! The parameters of a scheduled function.

use std::{
    any::{Any, TypeId, type_name},
    collections::HashMap,
    ops::Deref,
    sync::Arc,
};

use crate::Context;

/// A value given to [`Builder::state`](crate::Builder::state), shared by every function that asks
/// for its type. A missing one stops start-up.
///
/// ```standalone_crate
/// use scheduled_runtime::{Scheduler, State, scheduled};
///
/// struct Mailer { host: String }
///
/// #[scheduled(cron = "@daily")]
/// fn digest(mailer: State<Mailer>) {
///     println!("sending through {}", mailer.host);
/// }
///
/// let scheduler = Scheduler::builder().state(Mailer { host: "localhost".into() }).start()?;
/// # Ok::<(), scheduled_runtime::Error>(())
/// ```
#[derive(Debug)]
pub struct State<T>(pub Arc<T>);

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[doc(hidden)]
#[derive(Default)]
pub struct States(HashMap<TypeId, (&'static str, Arc<dyn Any + Send + Sync>)>);

impl States {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), (type_name::<T>(), Arc::new(value)));
    }

    fn get<T: Send + Sync + 'static>(&self) -> Result<State<T>, String> {
        let found = self.0.get(&TypeId::of::<T>()).and_then(|(_, value)| Arc::clone(value).downcast().ok());
        found.map(State).ok_or_else(|| {
            let mut given: Vec<_> = self.0.values().map(|(name, _)| format!("`{name}`")).collect();
            given.sort();
            let given = if given.is_empty() { "none".to_owned() } else { given.join(", ") };
            format!("it takes `State<{}>`; give a value of that type to `Scheduler::builder().state(…)` (given: {given})", type_name::<T>())
        })
    }
}

type Supplier<T> = Box<dyn Fn(&Context) -> T + Send + Sync>;

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "a scheduled function cannot take `{Self}`",
    label = "take `Context`, or `State<T>` for a value given to `Scheduler::builder().state(…)`"
)]
pub trait Parameter: Sized {
    fn supplier(states: &States) -> Result<Supplier<Self>, String>;
}

impl Parameter for Context {
    fn supplier(_: &States) -> Result<Supplier<Self>, String> {
        Ok(Box::new(Self::clone))
    }
}

impl<T: Send + Sync + 'static> Parameter for State<T> {
    fn supplier(states: &States) -> Result<Supplier<Self>, String> {
        let state = states.get::<T>()?;
        Ok(Box::new(move |_| state.clone()))
    }
}

#[doc(hidden)]
pub fn parameter<P: Parameter>(states: &States) -> Result<Supplier<P>, String> {
    P::supplier(states)
}
