//! The keys that describe a job, and their one validation.
//!
//! The attribute, the settings, the store and the HTTP API all read keys through [`Keys`]. This
//! module lives here because the macro and the runtime share this crate. It is not public API.
#![allow(missing_docs)]

mod carry;
mod key;
mod placeholder;
mod set;
mod value;

pub use carry::carried_over;
pub use key::{Key, Kind};
pub use placeholder::{expand_placeholders, has_placeholder};
pub use set::{KeyError, Keys, MAX_TRIGGERS, Timing};
pub use value::{
    MAX_DURATION, Misfire, Value, check_id, check_interval, check_length, check_time, nonzero, zone,
};

pub use crate::wording::{did_you_mean, nearest, one_line, quoted};
