//! Who may come in, and the headers that every answer carries.

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use cookie::{Cookie, SameSite};
use hmac::{Hmac, KeyInit, Mac, digest::CtOutput};
use jiff::Timestamp;
use sha2::Sha256;

use super::{
    Shared,
    page::{self, Base},
    problem::Problem,
};
use crate::{Error, Result};

pub(super) const MAX_BODY_BYTES: usize = 2 << 20;
const COOKIE: &str = "scheduled_session";
const SESSION_SECONDS: i64 = 12 * 3600;
const OPEN_PATHS: [&str; 5] = ["/health", "/sign-in", "/style.css", "/page.js", "/icon.svg"];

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

/// Texts are compared by their digests, in constant time, so not even a length shows.
pub(super) struct Token {
    key: Hmac<Sha256>,
    digest: CtOutput<Hmac<Sha256>>,
}

impl Token {
    pub fn new(token: &str) -> Result<Self> {
        let token = token.trim();
        let too_short = || {
            Error::config(
                "the admin API needs a token of 16 characters or more; set `admin.token` or `SCHEDULED_ADMIN__TOKEN`, say to the output of `openssl rand -hex 16`",
            )
        };
        let key = Hmac::new_from_slice(token.as_bytes())
            .ok()
            .filter(|_| token.chars().count() >= 16)
            .ok_or_else(too_short)?;
        Ok(Self { digest: digest(&key, token.as_bytes()), key })
    }

    pub fn matches(&self, given: &[u8]) -> bool {
        digest(&self.key, given.trim_ascii()) == self.digest
    }

    /// A session is its end and a signature, so every node with the token takes it, and it does
    /// not hold the token.
    fn session(&self, ends: i64) -> String {
        let signature = digest(&self.key, format!("\0session until {ends}").as_bytes()).into_bytes();
        signature.iter().fold(format!("{ends}."), |text, byte| text + &format!("{byte:02x}"))
    }

    fn is_session(&self, value: &str) -> bool {
        let ends = value
            .split('.')
            .next()
            .and_then(|ends| ends.parse().ok())
            .filter(|ends| *ends > Timestamp::now().as_second());
        ends.is_some_and(|ends| {
            digest(&self.key, value.as_bytes()) == digest(&self.key, self.session(ends).as_bytes())
        })
    }

    /// The `Set-Cookie` value that signs a browser in or out.
    pub fn cookie(&self, signs_in: bool, base: &Base, request: &HeaderMap) -> String {
        let (value, seconds) = if signs_in {
            (self.session(Timestamp::now().as_second() + SESSION_SECONDS), SESSION_SECONDS)
        } else {
            (String::new(), 0)
        };
        let is_https =
            request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
        let cookie = Cookie::build((COOKIE, value))
            .path(base.home())
            .http_only(true)
            .same_site(SameSite::Strict)
            .secure(is_https);
        cookie.max_age(cookie::time::Duration::seconds(seconds)).to_string()
    }

    fn lets_in(&self, headers: &HeaderMap) -> bool {
        let bearer =
            headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
        let cookies =
            headers.get_all(header::COOKIE).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        bearer.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case(b"bearer ") && self.matches(token))
            || cookies
                .flat_map(Cookie::split_parse)
                .flatten()
                .any(|cookie| cookie.name() == COOKIE && self.is_session(cookie.value()))
    }
}

fn digest(key: &Hmac<Sha256>, text: &[u8]) -> CtOutput<Hmac<Sha256>> {
    key.clone().chain_update(text).finalize()
}

pub(super) async fn admit(app: Shared, request: Request, next: Next) -> Response {
    let length = request
        .headers()
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if !OPEN_PATHS.contains(&request.uri().path()) && !app.token.lets_in(request.headers()) {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            "unauthorized",
            "the token is missing or wrong; send `Authorization: Bearer <token>`",
        )
        .into_response()
    } else if length > Some(MAX_BODY_BYTES) {
        StatusCode::PAYLOAD_TOO_LARGE.into_response()
    } else {
        next.run(request).await
    }
}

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
