//! What every view needs: where it is mounted, the time, and ways to show times.

use std::{borrow::Borrow, convert::Infallible, fmt, sync::Arc, time::Duration};

use axum::{extract::FromRequestParts, http::request::Parts};
use jiff::{Timestamp, tz::TimeZone};

use crate::{
    Trigger,
    admin::{
        App,
        paths::{Base, encoded},
    },
};

pub(super) struct Frame {
    pub base: Base,
    /// The path that was asked for, below the base.
    pub path: String,
    pub now: Timestamp,
    pub zone: TimeZone,
    pub is_healthy: bool,
}

impl FromRequestParts<Arc<App>> for Frame {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Infallible> {
        let bare = Self::bare(Base::from_request_parts(parts, app).await?);
        Ok(Self {
            path: parts.uri.path().to_owned(),
            zone: app.scheduler.zone().clone(),
            is_healthy: app.scheduler.is_healthy(),
            ..bare
        })
    }
}

impl Frame {
    /// It says nothing about the scheduler, so a stranger may see it.
    pub fn bare(base: Base) -> Self {
        Self { base, path: String::new(), now: Timestamp::now(), zone: TimeZone::UTC, is_healthy: true }
    }

    /// Slots are shown, and typed, on the clock that the schedule is written for.
    pub fn in_zone_of<'a>(self, triggers: impl IntoIterator<Item = &'a Trigger>) -> Self {
        let zone = triggers.into_iter().find_map(|trigger| trigger.modifiers().zone.clone());
        Self { zone: zone.unwrap_or(self.zone), ..self }
    }

    /// Each link's address and name, and whether it leads to the view at hand.
    pub fn menu(&self) -> Vec<(String, &'static str, bool)> {
        let views = [("/", "Jobs"), ("/timeline", "Timeline"), ("/batch", "Batch"), ("/nodes", "Nodes")];
        let here = match self.path.as_str() {
            "/job" | "/new" | "/edit" => "/",
            "/execution" => "/batch",
            other => other,
        };
        let address =
            |path| if path == "/" { self.base.home().to_owned() } else { format!("{}{path}", self.base) };
        views
            .into_iter()
            .filter(|(path, _)| cfg!(feature = "batch") || *path != "/batch")
            .map(|(path, name)| (address(path), name, path == here))
            .collect()
    }

    /// An id goes in the query, since a browser would take `..` in a path for a step up.
    pub fn link(&self, path: &str, id: &str) -> String {
        format!("{}{path}?id={}", self.base, encoded(id))
    }

    pub fn exact(&self, time: &Timestamp) -> String {
        time.to_zoned_datetime(self.zone.clone()).strftime("%F %T %Z").to_string()
    }

    pub fn relative(&self, time: &Timestamp) -> String {
        let ahead = time.duration_since(self.now);
        let whole = Duration::from_secs(ahead.unsigned_abs().as_secs());
        match (whole.is_zero(), ahead.is_negative()) {
            (true, true) => "just now".to_owned(),
            (true, false) => "now".to_owned(),
            (false, true) => format!("{} ago", self.length(whole)),
            (false, false) => format!("in {}", self.length(whole)),
        }
    }

    /// To two units, or three figures.
    pub fn length(&self, length: impl Borrow<Duration>) -> String {
        let (seconds, millis) = (length.borrow().as_secs(), length.borrow().as_secs_f64() * 1e3);
        match seconds {
            0 if millis < 10.0 => format!("{millis:.2} ms"),
            0 => format!("{millis:.0} ms"),
            1..60 => format!("{} s", (millis / 100.0).round() / 10.0),
            60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
            3600..86_400 => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
            _ => format!("{} d {} h", seconds / 86_400, seconds / 3600 % 24),
        }
    }

    pub fn is_in_trouble(&self, job: &crate::JobStatus) -> bool {
        job.orphaned || job.last_outcome.as_ref().is_some_and(|outcome| !outcome.is_success())
    }

    /// The start of a long text.
    pub fn brief(&self, text: impl fmt::Display) -> String {
        let text = text.to_string();
        match text.char_indices().nth(160) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }
}
