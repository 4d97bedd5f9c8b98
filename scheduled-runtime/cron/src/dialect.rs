use std::{fmt, str::FromStr};

use crate::{CronError, wording::quoted};

/// Whose rules an expression follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// Six fields. Weekdays are 0 to 7, with Sunday at both ends. Both day fields must match.
    Spring,
    /// Six fields and an optional year. Weekdays are 1 (Sunday) to 7. One day field is `?` or `*`.
    Quartz,
    /// Five fields, with no seconds. Weekdays as in Spring. Either day field may match.
    Unix,
}

impl Dialect {
    /// The name that the `dialect` key takes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Spring => "spring",
            Self::Quartz => "quartz",
            Self::Unix => "unix",
        }
    }
}

impl FromStr for Dialect {
    type Err = CronError;

    fn from_str(name: &str) -> Result<Self, CronError> {
        [Self::Spring, Self::Quartz, Self::Unix]
            .into_iter()
            .find(|dialect| dialect.as_str().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                CronError(format!("{} is not a dialect; write `spring`, `quartz` or `unix`", quoted(name)))
            })
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
