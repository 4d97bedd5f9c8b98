//! What every answer carries: safe headers, and for a refusal its cause.

use axum::{
    extract::Request,
    http::{HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{page, paths::Base, problem::Problem};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Gives every refusal, the framework's too, a cause: as JSON for programs and as a page for people.
pub(super) async fn finish(base: Base, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let (is_health, is_for_programs) = (path == "/health", path.starts_with("/api/") || path == "/metrics");
    let (mut parts, mut body) = next.run(request).await.into_parts();
    let is_page =
        parts.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    if parts.status.as_u16() >= 400 && !is_health && !is_page {
        let problem = match parts.extensions.remove() {
            Some(problem) => problem,
            None => explain(parts.status, &axum::body::to_bytes(body, 1 << 16).await.unwrap_or_default()),
        };
        let (replacement, new_body) =
            if is_for_programs { problem.into_response() } else { page::refusal(&problem, base) }
                .into_parts();
        parts.headers.remove(header::CONTENT_LENGTH);
        parts.headers.extend(replacement.headers);
        body = new_body;
    }
    if parts.status == StatusCode::UNAUTHORIZED {
        parts.headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    for (name, value) in HEADERS {
        parts.headers.insert(name, HeaderValue::from_static(value));
    }
    Response::from_parts(parts, body)
}

fn explain(status: StatusCode, text: &[u8]) -> Problem {
    match status {
        StatusCode::FORBIDDEN => Problem::new(
            status,
            "cross_site",
            "a request from another site may change nothing; open the page itself",
        ),
        StatusCode::PAYLOAD_TOO_LARGE => {
            Problem::new(status, "too_large", "the body is over 2 MiB; send less")
        }
        StatusCode::METHOD_NOT_ALLOWED => Problem::new(
            status,
            "wrong_method",
            "this path does not take that method; see the `Allow` header",
        ),
        StatusCode::REQUEST_TIMEOUT => {
            Problem::new(status, "timeout", "the request took over 40 seconds; try again")
        }
        _ => Problem::new(status, "malformed", String::from_utf8_lossy(text)),
    }
}
