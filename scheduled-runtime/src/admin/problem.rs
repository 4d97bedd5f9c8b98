//! Errors as HTTP answers.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Error, ErrorKind};

/// Why a request was refused.
#[derive(Clone, Serialize, ToSchema)]
pub(super) struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    /// For a program to match on, such as `unknown_job`.
    kind: &'static str,
    /// The cause and the fix.
    pub error: String,
}

pub(super) type Answer<T> = Result<T, Problem>;

impl Problem {
    pub fn new(status: StatusCode, kind: &'static str, error: impl Into<String>) -> Self {
        Self { status, kind, error: error.into() }
    }

    pub fn invalid(error: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", error)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, kind) = match error.kind() {
            ErrorKind::UnknownJob => (StatusCode::NOT_FOUND, "unknown_job"),
            ErrorKind::DuplicateJob => (StatusCode::CONFLICT, "duplicate_job"),
            ErrorKind::AlreadyRunning => (StatusCode::CONFLICT, "already_running"),
            ErrorKind::AlreadyComplete => (StatusCode::CONFLICT, "already_complete"),
            ErrorKind::UnknownHandler
            | ErrorKind::InvalidId
            | ErrorKind::InvalidSchedule
            | ErrorKind::InvalidJob
            | ErrorKind::InvalidData => {
                return Self::invalid(error.to_string());
            }
            _ => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        };
        Self::new(status, kind, error.to_string())
    }
}

/// As JSON. It rides along too, so that a request for a page can be answered with one.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self.clone()), Json(self)).into_response()
    }
}
