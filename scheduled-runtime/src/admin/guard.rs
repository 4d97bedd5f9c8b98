//! Who may come in.

use axum::{
    extract::Request,
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use cookie::{Cookie, SameSite};
use hmac::{Hmac, KeyInit, Mac, digest::CtOutput};
use jiff::Timestamp;
use sha2::Sha256;

use super::{Shared, paths::Base, problem::Problem};
use crate::{Error, Result};

pub(super) const MAX_BODY_BYTES: usize = 2 << 20;
const COOKIE: &str = "scheduled_session";
const SESSION_SECONDS: i64 = 12 * 3600;
const OPEN_PATHS: [&str; 5] = ["/health", "/sign-in", "/style.css", "/page.js", "/icon.svg"];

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
        format!("{ends}.{}", hex::encode(signature))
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
