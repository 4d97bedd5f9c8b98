//! The page in headless Chromium, through `chromedriver`. With `SCREENSHOTS=folder` it also saves each view.

use std::process::Command;

use serde_json::json;

use super::*;
use crate::support::{process::*, *};

const ENTER: char = '\u{e007}';

struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    fn open() -> Self {
        let driver = Process::start(Command::new("chromedriver").arg("--port=0"));
        let port = driver
            .wait_for("started successfully")
            .rsplit(' ')
            .next()
            .unwrap()
            .trim_end_matches('.')
            .to_owned();
        let quiet = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ];
        let arguments: Vec<_> =
            quiet.into_iter().chain(rustix::process::geteuid().is_root().then_some("--no-sandbox")).collect();
        let capabilities =
            json!({ "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "ALL" } });
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let session = browser.try_to("", json!({ "capabilities": { "alwaysMatch": capabilities } })).unwrap();
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn try_to(&self, command: &str, body: Value) -> Result<Value, String> {
        let answer = send("POST", &format!("{}{command}", self.session), &[], &body.to_string()).unwrap();
        if answer.status == 200 { Ok(answer.json(200)["value"].take()) } else { Err(answer.text) }
    }

    fn go(&self, url: &str) {
        self.try_to("/url", json!({ "url": url })).unwrap();
    }

    fn script(&self, expression: &str) -> Value {
        self.try_to("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
            .unwrap_or_default()
    }

    /// Tries again if the view refreshes between finding the element and using it.
    #[track_caller]
    fn on(&self, selector: &str, command: &str, body: &Value) {
        eventually(|| {
            let element = self.try_to("/element", json!({ "using": "css selector", "value": selector }));
            let id = element.map(|element| {
                element.as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned()
            });
            id.and_then(|id| self.try_to(&format!("/element/{id}/{command}"), body.clone())).is_ok()
        });
    }

    #[track_caller]
    fn click(&self, selector: &str) {
        self.on(selector, "click", &json!({}));
    }

    #[track_caller]
    fn type_in(&self, selector: &str, text: &str) {
        self.on(selector, "value", &json!({ "text": text }));
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        eventually(|| {
            self.script("document.body.innerText").as_str().is_some_and(|shown| shown.contains(text))
        });
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.try_to("/goog/cdp/execute", json!({ "cmd": command, "params": parameters })).unwrap()
    }

    /// Checks the view at hand on a desk and on a phone, in light and in dark.
    fn inspect(&self, name: &str) {
        for (width, scheme) in [(390, "dark"), (1200, "light")] {
            self.devtools(
                "Emulation.setDeviceMetricsOverride",
                json!({ "width": width, "height": 720, "deviceScaleFactor": 1, "mobile": false }),
            );
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
            );
            assert_eq!(
                self.script("document.documentElement.scrollWidth <= innerWidth"),
                true,
                "{name} is too wide at {width}"
            );
            if let Ok(folder) = std::env::var("SCREENSHOTS") {
                use base64::Engine;
                let png = base64::prelude::BASE64_STANDARD
                    .decode(self.devtools("Page.captureScreenshot", json!({}))["data"].as_str().unwrap());
                std::fs::write(format!("{folder}/{name}-{scheme}.png"), png.unwrap()).unwrap();
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(send("DELETE", &self.session, &[], ""));
    }
}

#[test]
fn an_operator_signs_in_and_creates_pauses_runs_and_deletes_a_job() {
    let database = database::Database::new(scheduled_runtime::Backend::Sqlite);
    let (site, process) = start_example(
        example("admin").env("SCHEDULED_STORE", &database.url).env("SCHEDULED_NODE_NAME", "node-1"),
    );
    let browser = Browser::open();
    browser.go(&site.url);
    browser.inspect("sign-in");
    browser.type_in("[name=token]", &format!("{TOKEN}{ENTER}"));
    browser.click("a[href$='/new']");
    assert_eq!(browser.script("document.cookie"), "");

    let id = "예약/<b>42";
    browser.type_in("[name=id]", id);
    browser.type_in("[name=handler]", "hello");
    browser.type_in("[name=data]", "{\"guest\": \"Ada\"}");
    browser.type_in("[name=schedule]", "0 15 10 ? * FRIL");
    browser.wait_for("at 10:15 on the last Friday of the month");
    browser.inspect("new");
    browser.type_in("[name=schedule]", &ENTER.to_string());
    browser.click("[value=pause]");
    browser.wait_for("Resume");
    browser.type_in("[value=run]", &ENTER.to_string());
    assert_has(&process.wait_for("hello from"), &[id, "Ada"]);
    browser.wait_for("by hand");

    // The list comes to show a failure with no reload, and keeps the keyboard's place meanwhile.
    browser.click("nav a");
    browser.wait_for("heartbeat");
    browser.script("document.querySelector('form[action$=settle] [value=pause]').focus()");
    site.call("POST", "/api/jobs/settle/pause", "");
    eventually(|| browser.script("document.activeElement.value") == "resume");
    site.call("POST", "/api/jobs/settle/resume", "");
    browser.wait_for("connection refused");
    browser.inspect("jobs");
    // Enough to fill the timeline, for a picture of it.
    let reports = if std::env::var_os("SCREENSHOTS").is_some() { 3 } else { 1 };
    eventually(|| site.get("/api/jobs/slow_report").json(200)["runs"].as_u64() >= Some(reports));
    for (name, path, text) in [
        ("timeline", "/timeline", "slow_report"),
        ("job", "/job?id=sync_rates", "caused by: connection refused"),
        ("edit", "/edit?id=settle", "Asia/Seoul"),
        ("batch", "/batch", "import #1"),
        ("execution", "/execution?id=1", "line 450"),
        ("nodes", "/nodes", "node-1"),
    ] {
        browser.go(&format!("{}{path}", site.url));
        browser.wait_for(text);
        browser.inspect(name);
    }

    browser.go(&format!("{}/job?id={}", site.url, encoded(id)));
    browser.click("summary");
    browser.click("[value=delete]");
    browser.wait_for("heartbeat");
    assert_eq!(site.get(&format!("/api/jobs/{}", encoded(id))).status, 404);
    let log = browser.try_to("/se/log", json!({ "type": "browser" })).unwrap();
    assert!(
        log.as_array()
            .unwrap()
            .iter()
            .all(|entry| entry["level"] == "DEBUG" || entry["message"].as_str().unwrap().contains("401")),
        "{log:#}"
    );
}
