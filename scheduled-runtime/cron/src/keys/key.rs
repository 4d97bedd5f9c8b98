use std::{fmt, str::FromStr};

use super::{did_you_mean, quoted};

/// What sort of value a key takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Number,
    Flag,
}

macro_rules! keys {
    ($($variant:ident $name:literal $kind:ident $example:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Key { $($variant,)* }

        impl Key {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind,)* }
            }

            /// A valid value, for messages and to stand in for one that is known only later.
            pub fn example(self) -> &'static str {
                match self { $(Self::$variant => $example,)* }
            }
        }
    };
}

// The keys of a trigger come first, up to `end_at`.
keys! {
    Cron "cron" Text "0 0 9 * * MON-FRI",
    FixedDelay "fixed_delay" Text "5m",
    FixedDelayMs "fixed_delay_ms" Number "1000",
    FixedRate "fixed_rate" Text "5m",
    FixedRateMs "fixed_rate_ms" Number "1000",
    OnceAt "once_at" Text "2027-03-01T09:00:00+09:00",
    OnDemand "on_demand" Flag "true",
    Zone "zone" Text "Asia/Seoul",
    Dialect "dialect" Text "spring",
    InitialDelay "initial_delay" Text "10s",
    InitialDelayMs "initial_delay_ms" Number "1000",
    Times "times" Number "20",
    StartAt "start_at" Text "2027-03-01T09:00:00+09:00",
    EndAt "end_at" Text "2027-12-31T18:00:00+09:00",
    Async "async" Flag "true",
    MaxConcurrent "max_concurrent" Number "32",
    Pool "pool" Text "reports",
    Misfire "misfire" Text "run_once",
    Jitter "jitter" Text "30s",
    Timeout "timeout" Text "30s",
    Retries "retries" Number "3",
    RetryBackoff "retry_backoff" Text "1s",
    Local "local" Flag "true",
    Recover "recover" Flag "false",
}

impl Key {
    /// Whether the key belongs to one trigger and not to the whole job.
    pub fn is_of_trigger(self) -> bool {
        self <= Self::EndAt
    }

    /// Whether the key says when a job runs. A trigger has at most one such key.
    pub fn is_timing(self) -> bool {
        self <= Self::OnDemand
    }

    /// One key for both spellings of a duration.
    pub fn canonical(self) -> Self {
        match self {
            Self::FixedDelayMs => Self::FixedDelay,
            Self::FixedRateMs => Self::FixedRate,
            Self::InitialDelayMs => Self::InitialDelay,
            other => other,
        }
    }

    /// The key as users write it, such as `zone = "Asia/Seoul"`.
    pub fn usage(self) -> String {
        match self.kind() {
            Kind::Text => format!("`{} = \"{}\"`", self.name(), self.example()),
            _ => format!("`{} = {}`", self.name(), self.example()),
        }
    }

    /// Says what to write for a value of the wrong kind.
    pub fn explain_kind(self) -> String {
        let wanted = match self.kind() {
            Kind::Text => "a string literal",
            Kind::Number => "a whole number",
            Kind::Flag => "`true`, `false` or no value",
        };
        let other_spelling =
            Self::ALL.iter().find(|other| **other != self && other.canonical() == self.canonical());
        let or = other_spelling.map(|other| format!(" or {}", other.usage())).unwrap_or_default();
        format!("{self} takes {wanted}; write {}{or}", self.usage())
    }

    /// Says what to write for a key that is neither ours nor one of the caller's `others`.
    pub fn explain_unknown(name: &str, others: &[&str]) -> String {
        let spring = name.to_ascii_lowercase().replace(['_', '-'], "");
        let both = |text: Self, millis: Self| format!("write {} or {}", millis.usage(), text.usage());
        let fix = match spring.trim_end_matches("string") {
            "fixeddelay" | "delay" => both(Self::FixedDelay, Self::FixedDelayMs),
            "fixedrate" | "every" | "interval" => both(Self::FixedRate, Self::FixedRateMs),
            "initialdelay" => both(Self::InitialDelay, Self::InitialDelayMs),
            "timeunit" => format!("put the unit in the value: {}", Self::FixedDelay.usage()),
            "timezone" | "tz" => format!("write {}", Self::Zone.usage()),
            "scheduler" => format!("write {}", Self::Pool.usage()),
            _ => {
                let names: Vec<&str> =
                    Self::ALL.iter().map(|key| key.name()).chain(others.iter().copied()).collect();
                did_you_mean(name, &names)
            }
        };
        format!("unknown key {}; {fix}", quoted(name))
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|key| key.name() == name);
        found.copied().ok_or_else(|| Self::explain_unknown(name, &[]))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name())
    }
}
