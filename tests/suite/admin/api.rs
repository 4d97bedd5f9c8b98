//! Each route.

use serde_json::json;

use super::*;
use crate::support::*;

fn life_of_a_job(here: &Site, there: &Site) {
    for id in AWKWARD_IDS {
        let path = format!("/api/jobs/{}", encoded(id));
        let new = json!({ "id": id, "handler": "greet", "cron": "0 0 9 1 1 *", "zone": "Asia/Seoul", "times": 20, "data": { "fail": id } });
        let created = here.call("POST", "/api/jobs", &new);
        assert_eq!((&created.json(201)["id"], &created.json(201)["remaining"]), (&json!(id), &json!(20)));
        assert_eq!(
            there.get(created.header("location").strip_prefix("/ops").unwrap()).json(200),
            created.json(201)
        );
        assert_eq!(there.call("POST", "/api/jobs", &new).json(409)["kind"], "duplicate_job");
        assert_eq!(
            there.get(&format!("/api/jobs?q={}", encoded(id))).json(200)["jobs"][0]["data"]["fail"],
            id
        );

        for (verb, paused) in [("pause", true), ("resume", false)] {
            assert_eq!(there.call("POST", &format!("{path}/{verb}"), "").status, 204);
            assert_eq!(here.get(&path).json(200)["paused"], paused);
        }
        let patched = there
            .call(
                "PATCH",
                &path,
                json!({ "cron": "0 30 9 2 1 *", "retries": 1, "retry_backoff": "1h", "paused": true }),
            )
            .json(200);
        assert_eq!(
            (&patched["triggers"], &patched["paused"]),
            (&json!([{ "cron": "0 30 9 2 1 *", "zone": "Asia/Seoul", "times": "20" }]), &json!(true))
        );

        let runs = || here.get(&format!("{path}/runs")).json(200)["runs"].as_array().unwrap().clone();
        assert_eq!(
            there.call("POST", &format!("{path}/run"), json!({ "slot": "2026-01-01T09:00:00+09:00" })).status,
            202
        );
        eventually(|| runs().len() == 1);
        assert!(here.get(&path).json(200)["retry_at"].is_string());
        assert_eq!(there.call("POST", &format!("{path}/cancel"), "").status, 202);
        assert_eq!(
            here.call("PATCH", &path, json!({ "data": null, "times": null })).json(200)["remaining"],
            Value::Null
        );
        assert_eq!(there.call("POST", &format!("{path}/run"), "").status, 202);
        eventually(|| runs().len() == 2);
        assert_eq!(
            [&runs()[0]["outcome"], &runs()[1]["error"], &runs()[1]["scheduled_at"]],
            ["succeeded", id, "2026-01-01T00:00:00Z"]
        );

        assert_eq!(there.call("DELETE", &path, "").status, 204);
        for (method, suffix) in [
            ("GET", ""),
            ("PATCH", ""),
            ("DELETE", ""),
            ("POST", "/pause"),
            ("POST", "/resume"),
            ("POST", "/run"),
            ("POST", "/cancel"),
        ] {
            assert_eq!(here.call(method, &format!("{path}{suffix}"), "").json(404)["kind"], "unknown_job");
        }
    }
    assert_eq!(here.get("/api/jobs/nobody/runs").status, 404);
}

#[test]
fn a_job_is_created_changed_run_and_deleted() {
    let (site, _) = serve(builder());
    life_of_a_job(&site, &site);
}

#[cfg(feature = "sqlite")]
mod stored {
    use super::*;

    on_each_database!(any_node_answers_for_the_cluster);

    fn any_node_answers_for_the_cluster(database: &database::Database) {
        let [(here, first), (there, second)] = [(); 2].map(|()| serve(database.node(&[])));
        life_of_a_job(&here, &there);
        assert_eq!(here.get("/api/nodes").json(200)["nodes"].as_array().unwrap().len(), 2);
        for view in ["", "/timeline", "/nodes", "/job?id=a%2Fb"] {
            assert_eq!(here.get(view).status, 200, "{view}");
        }
        [first, second].iter().for_each(|scheduler| scheduler.shutdown().wait().unwrap());
    }
}

#[test]
fn wrong_keys_get_the_attributes_messages_and_change_nothing() {
    let (site, _) = serve(builder());
    for (keys, words) in [
        (json!({}), "has no schedule"),
        (json!({ "fixedDelay": 5 }), "write `fixed_delay_ms = 1000`"),
        (json!({ "fixed_delay": 5 }), "takes a string"),
        (json!({ "fixed_rate_ms": 0 }), "zero"),
        (json!({ "fixed_rate_ms": 1.5 }), "not a whole number"),
        (json!({ "cron": "0 0 9 * * 1-5" }), "in Quartz"),
        (json!({ "cron": "${HOME}" }), "has 1 field"),
        (json!({ "cron": "@daily", "zone": "../../etc/passwd" }), "not a time zone"),
        (json!({ "cron": "@daily", "fixed_rate": "1s" }), "two schedules"),
        (json!({ "cron": "@daily", "handler": "greed" }), "did you mean `greet`"),
        (json!({ "cron": "@daily", "id": "" }), "empty"),
        (json!({ "cron": "@daily", "data": "x".repeat(1 << 20) }), "1 MiB"),
    ] {
        let mut body = json!({ "id": "job", "handler": "greet" });
        body.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        assert_has(site.call("POST", "/api/jobs", body).json(422)["error"].as_str().unwrap(), &[words]);
    }
    assert_eq!(site.call("POST", "/api/jobs", "{").json(400)["kind"], "malformed");
    assert_eq!(site.call("POST", "/api/jobs", "[".repeat(100_000)).status, 400);
    assert_eq!(site.call("PUT", "/api/jobs", "").json(405)["kind"], "wrong_method");
    assert_eq!(site.get("/api/jobs/%FF").json(400)["kind"], "malformed");
    for patch in [
        json!({ "paused": true, "cron": "0 0 0 1 1 ? 2020" }),
        json!({ "paused": true, "max_concurrent": 2 }),
        json!({ "async": true }),
    ] {
        site.call("PATCH", "/api/jobs/greet", patch).json(422);
    }
    let jobs = site.get("/api/jobs").json(200);
    assert_eq!((jobs["jobs"].as_array().unwrap().len(), &jobs["jobs"][0]["paused"]), (1, &json!(false)));
}

#[test]
fn a_page_is_capped() {
    let (site, scheduler) = serve(builder());
    scheduler.add_all((0..1200).map(|number| idle(&format!("{number:04}"), cron("@yearly")))).wait().unwrap();
    scheduler.set_data("0000", &"x".repeat(5000)).wait().unwrap();
    let page = site.get("/api/jobs?limit=999999&after=&q=").json(200);
    assert_eq!(
        (page["jobs"].as_array().unwrap().len(), &page["next"], &page["jobs"][0]["data"]),
        (1000, &json!("0999"), &Value::Null)
    );
    assert_eq!(site.get("/api/jobs?limit=1&after=0999").json(200)["jobs"][0]["id"], "1000");
    site.get("/api/jobs?limit=-1").json(422);
}

#[test]
fn cron_metrics_the_spec_and_health() {
    let (site, scheduler) = serve(builder());
    let cron = site.get("/api/cron?expr=0+15+10+%3F+*+6L&zone=Asia/Seoul&dialect=quartz").json(200);
    assert_eq!(cron["description"], "at 10:15 on the last Friday of the month (Asia/Seoul)");
    assert!(cron["next"][4].as_str().unwrap().ends_with("T01:15:00Z"));
    site.get("/api/cron?expr=0+15+10+%3F+*+6L&zone=&dialect=").json(422);

    scheduler.run_now("greet").wait().unwrap();
    eventually(|| {
        site.get("/metrics").text.contains("scheduled_runs_total{name=\"greet\",outcome=\"succeeded\"} 1")
    });
    let spec = site.get("/api/openapi.json").json(200);
    assert!(spec["servers"][0]["url"] == "/ops" && spec["paths"]["/api/jobs/{id}"]["patch"].is_object());

    let health = || site.send("GET", "/health", &[], "");
    assert_eq!((health().status, health().text), (200, String::new()));
    scheduler.shutdown().wait().unwrap();
    assert_eq!((health().status, health().text), (503, String::new()));
}

#[cfg(feature = "batch")]
#[test]
fn a_batch_job_is_launched_stopped_and_restarted() {
    let (site, _) = serve(builder().batch_job(crate::batch::flow::endless()));
    assert_eq!(site.get("/api/batch/jobs").json(200), json!({ "jobs": ["job"] }));
    let launch =
        || site.call("POST", "/api/batch/jobs/job/launch", json!({ "parameters": { "file": "<b>" } }));
    assert_eq!(
        (&launch().json(202)["id"], &launch().json(409)["kind"]),
        (&json!(1), &json!("already_running"))
    );
    assert_eq!(site.call("POST", "/api/batch/executions/1/stop", "").status, 202);
    eventually(|| site.get("/api/batch/executions/1").json(200)["status"] == "stopped");
    assert_has(&site.get("/execution?id=1").text, &["Restart", "&#60;b&#62;"]);
    eventually(|| site.call("POST", "/api/batch/executions/1/restart", "").status == 202);
    eventually(|| {
        site.get("/api/batch/executions?job=job&limit=1").json(200)["executions"][0]["steps"][0]["status"]
            == "completed"
    });
    eventually(|| launch().json(409)["kind"] == "already_complete");
    assert_eq!(site.get("/api/batch/executions/2/skipped").json(200), json!({ "items": [] }));
    assert_eq!(
        [
            site.get("/api/batch/executions/9").status,
            site.call("POST", "/api/batch/jobs/x/launch", "").status,
            site.get("/batch").status
        ],
        [404, 404, 200]
    );
}

#[cfg(feature = "batch")]
#[test]
fn the_admin_example_runs_a_counted_timer() {
    let (site, mut process) = start_example(&mut process::example("admin"));
    site.call("POST", "/api/jobs", json!({ "id": "timer", "handler": "hello", "fixed_delay_ms": 50, "times": 3, "data": { "name": "Ada" } })).json(201);
    assert_has(
        &process.wait_for_lines("hello from", 3).join("\n"),
        &["data {\"name\":\"Ada\"}, remaining 2", "remaining 0"],
    );
    process.terminate();
    assert!(!process.output().contains(TOKEN));

    let process =
        process::Process::start(process::example("admin").env("SCHEDULED_ADMIN__LISTEN", "127.0.0.1:0"));
    let last_word = |text| process.wait_for(text).rsplit(' ').next().unwrap().to_owned();
    let bearer = format!("Bearer {}", last_word("with the token"));
    assert_eq!(
        send("GET", &last_word("admin page is at"), &[("authorization", &bearer)], "").unwrap().status,
        200
    );
}

#[test]
fn a_patch_changes_only_what_it_names() {
    let (site, _) =
        serve(builder().job_setting("greet", "fixed_rate", "24h").job_setting("greet", "times", 1));
    let patch = |id: &str, body: Value| site.call("PATCH", &format!("/api/jobs/{id}"), body);
    site.call("POST", "/api/jobs", json!({ "id": "daily", "handler": "greet", "fixed_rate": "24h" }))
        .json(201);
    eventually(|| {
        ["greet", "daily"].iter().all(|id| site.get(&format!("/api/jobs/{id}")).json(200)["runs"] == 1)
    });
    assert_has(
        &patch("greet", json!({ "end_at": "2199-01-01T00:00:00Z" })).json(422).to_string(),
        &["no runs left"],
    );

    let next = site.get("/api/jobs/daily").json(200)["next_at"].clone();
    assert_eq!(patch("daily", json!({ "times": 10 })).json(200)["next_at"], next);
    patch("daily", json!({ "cron": "@daily", "zone": "Asia/Seoul" })).json(200);
    assert_eq!(patch("daily", json!({ "cron": "-" })).json(200)["schedule"], "disabled");
    assert_eq!(
        patch("daily", json!({ "cron": "0 9 * * *" })).json(200)["schedule"],
        "at 09:00 every day (Asia/Seoul), 10 times"
    );
}

#[test]
fn a_patch_of_several_triggers_keeps_their_zone_or_asks_for_one() {
    use scheduled_runtime::{Trigger, jiff::tz::TimeZone};
    let (site, scheduler) = serve(builder());
    let in_zone = |name| cron("@yearly").zone(TimeZone::get(name).unwrap());
    let one = idle("one", Trigger::once_after(secs(3600))).also(in_zone("Asia/Seoul"));
    scheduler
        .add_all([one, idle("two", in_zone("Asia/Seoul")).also(in_zone("Europe/Berlin"))])
        .wait()
        .unwrap();
    let patch = |id: &str, body: Value| site.call("PATCH", &format!("/api/jobs/{id}"), body);
    assert_has(&patch("one", json!({ "times": 3 })).json(422).to_string(), &["several triggers"]);
    assert_eq!(
        patch("one", json!({ "cron": "@daily" })).json(200)["schedule"],
        "at 00:00 every day (Asia/Seoul)"
    );
    assert_has(&patch("two", json!({ "cron": "@daily" })).json(422).to_string(), &["different zones"]);
}
