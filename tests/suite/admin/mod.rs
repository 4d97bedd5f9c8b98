//! The HTTP API and the page, over real sockets.

mod api;
#[cfg(feature = "browser-tests")]
mod browser;
mod guards;
mod pages;

use scheduled_runtime::{Builder, Context, Scheduler, admin, scheduled};
use serde_json::Value;
use ureq::http::{HeaderMap, Request};

pub const TOKEN: &str = "a token for the tests";
const AWKWARD_IDS: [&str; 4] = ["a/b", "100%25 ?#&+", "<script>alert(\"x\")</script>'", "예약/42"];

#[scheduled(on_demand)]
fn greet(context: Context) -> Result<(), String> {
    match context.data::<Value>().unwrap()["fail"].as_str() {
        Some(error) => Err(error.to_owned()),
        None => Ok(()),
    }
}

pub struct Site {
    /// With the prefix.
    pub url: String,
}

pub struct Answer {
    pub status: u16,
    headers: HeaderMap,
    text: String,
}

impl Answer {
    #[track_caller]
    fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// Mounted under a prefix in an app of the test's own.
fn serve(builder: Builder) -> (Site, Scheduler) {
    let scheduler = builder.only(["greet"]).start().unwrap();
    let app = axum::Router::new().nest("/ops", admin::router(&scheduler, TOKEN).unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/ops", listener.local_addr().unwrap());
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, app).await }));
    (Site { url }, scheduler)
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Result<Answer, ureq::Error> {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .timeout_global(Some(crate::support::secs(60)));
    let request =
        headers.iter().fold(Request::builder().method(method).uri(url), |request, (name, value)| {
            request.header(*name, *value)
        });
    let agent = config.build().new_agent();
    let (parts, mut body) =
        if body.is_empty() { agent.run(request.body(())?) } else { agent.run(request.body(body)?) }?
            .into_parts();
    Ok(Answer { status: parts.status.as_u16(), headers: parts.headers, text: body.read_to_string()? })
}

impl Site {
    /// With no token.
    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        send(method, &format!("{}{path}", self.url), headers, body).unwrap()
    }

    /// With the token, and the `Content-Type` that `curl -d` and forms send.
    fn call(&self, method: &str, path: &str, body: impl ToString) -> Answer {
        self.send(method, path, &[("authorization", &format!("Bearer {TOKEN}")), FORM], &body.to_string())
    }

    fn get(&self, path: &str) -> Answer {
        self.call("GET", path, "")
    }
}

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

#[cfg(feature = "batch")]
pub fn start_example(command: &mut std::process::Command) -> (Site, crate::support::process::Process) {
    let process = crate::support::process::Process::start(
        command.env("SCHEDULED_ADMIN__LISTEN", "127.0.0.1:0").env("SCHEDULED_ADMIN__TOKEN", TOKEN),
    );
    (Site { url: process.wait_for("admin page is at").rsplit(' ').next().unwrap().to_owned() }, process)
}
