//! The toolkit as its users call it. It is one program, since each further one costs a link.

#[macro_use]
mod support;

#[cfg(feature = "admin")]
mod admin;
mod attribute;
#[cfg(feature = "batch")]
mod batch;
mod control;
mod examples;
#[cfg(feature = "metrics")]
mod metrics;
mod promises;
mod retries;
mod settings;
mod signals;
#[cfg(feature = "sqlite")]
mod store;
mod threads;
mod timing;
