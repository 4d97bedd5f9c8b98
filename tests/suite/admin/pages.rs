//! The views and forms, without a browser.

use scheduled_runtime::{Job, Trigger};

use super::*;
use crate::support::*;

#[test]
fn ids_data_and_errors_stay_text() {
    let (site, scheduler) = serve(builder());
    let markup = "</textarea></title>\"><img src=x onerror=alert(1)>";
    let job = Job::from_handler(markup, Trigger::fixed_rate(secs(5)), "greet")
        .data(&serde_json::json!({ "fail": markup }));
    scheduler.add(job).wait().unwrap();
    eventually(|| !scheduler.history(markup, 1).wait().unwrap().is_empty());
    let id = encoded(markup);
    let views = [
        format!("?q={id}"),
        "/timeline".to_owned(),
        format!("/job?id={id}"),
        format!("/edit?id={id}"),
        format!("/job?id={id}x"),
    ]
    .map(|path| site.get(&path));
    for view in views.into_iter().chain([site.call(
        "POST",
        "/new",
        format!("verb=save&id={id}&schedule={id}&data={id}"),
    )]) {
        assert!(view.text.contains("&#60;img src=x") && !view.text.contains("<img src=x"), "{}", view.text);
    }
    assert_has(&site.get("").text, &["1 job is failing", "class=\"trouble\""]);
}

#[test]
fn the_buttons_act_on_any_id() {
    let (site, scheduler) = serve(builder());
    for id in AWKWARD_IDS.into_iter().chain(["..", "a\nb"]) {
        scheduler.add(idle(id, cron("@yearly"))).wait().unwrap();
        let act = |form: &str| site.call("POST", &format!("/job?id={}", encoded(id)), form);
        assert_eq!(site.get(act("verb=pause").header("location").strip_prefix("/ops").unwrap()).status, 200);
        assert!(scheduler.job(id).wait().unwrap().unwrap().paused);
        assert_eq!(act("verb=delete&list=q%3Da").header("location"), "/ops?q=a");
        assert_eq!(act("verb=resume").status, 404);
    }
}

#[test]
fn an_edit_changes_only_what_was_touched() {
    let (site, scheduler) = serve(builder());
    let status = || scheduler.job("job").wait().unwrap().unwrap();
    let new = "id=job&handler=greet&kind=fixed_rate&schedule=1h&zone=UTC&initial_delay=1h&data=1";
    assert_has(&site.call("POST", "/new", new).text, &["every 1h, first after 1h", "in 5 h"]);
    assert_eq!(site.call("POST", "/new", format!("{new}&verb=save")).header("location"), "/ops/job?id=job");

    let form = site.get("/edit?id=job").text;
    let hidden = |name: &str| {
        encoded(
            &form
                .split(&format!("name=\"{name}\" value=\""))
                .nth(1)
                .unwrap()
                .split('"')
                .next()
                .unwrap()
                .replace("&#34;", "\""),
        )
    };
    let save = |fields: &str| {
        site.call(
            "POST",
            "/edit?id=job",
            format!(
                "{fields}&verb=save&was_trigger={}&was_data={}",
                hidden("was_trigger"),
                hidden("was_data")
            ),
        )
    };
    let before = status().next_at;
    scheduler.set_data("job", &2).wait().unwrap();
    assert_eq!(save(&format!("{new}&retries=3")).status, 303);
    assert_eq!((status().next_at, status().data), (before, Some(2.into())));
    assert_eq!(save("kind=cron&schedule=%40daily&zone=Asia%2FSeoul&data=3").status, 303);
    assert_eq!(
        (status().schedule(), status().data),
        ("at 00:00 every day (Asia/Seoul)".into(), Some(3.into()))
    );
}

#[test]
fn the_timeline_shows_who_holds_the_thread_and_who_waits() {
    let (site, scheduler) = serve(builder());
    let hog = Job::from_fn("hog", Trigger::once_after(secs(0)), |context: Context| {
        eventually(|| context.is_cancelled())
    });
    scheduler
        .add_all([
            hog,
            idle("patient", Trigger::once_after(millis(1))),
            idle("soon", Trigger::once_after(secs(100))),
        ])
        .wait()
        .unwrap();
    eventually(|| {
        ["<title>running for", "<title>waiting ", "<title>due "]
            .iter()
            .all(|mark| site.get("/timeline?seconds=600").text.contains(mark))
    });
    assert_has(&site.get("/nodes").text, &[">hog</a>"]);
    scheduler.shutdown().wait().unwrap();
}

#[test]
fn a_form_that_was_open_during_a_run_does_not_grant_that_run_again() {
    let (site, scheduler) = serve(builder());
    scheduler.add(idle("job", Trigger::fixed_rate(secs(3600)).times(3))).wait().unwrap();
    let remaining = || scheduler.job("job").wait().unwrap().unwrap().remaining;
    eventually(|| remaining() == Some(2));
    assert_has(&site.get("/edit?id=job").text, &["name=\"was_times\" value=\"2\""]);
    for (times, left) in [(3, 2), (5, 5)] {
        let form = format!("verb=save&kind=cron&schedule=%40yearly&was_times=3&times={times}");
        assert_eq!((site.call("POST", "/edit?id=job", form).status, remaining()), (303, Some(left)));
    }
}

#[test]
fn slots_are_typed_and_shown_in_the_jobs_zone() {
    let (site, scheduler) = serve(builder());
    let seoul = scheduled_runtime::jiff::tz::TimeZone::get("Asia/Seoul").unwrap();
    scheduler.add(idle("job", cron("@yearly").zone(seoul))).wait().unwrap();
    assert_eq!(site.call("POST", "/job?id=job", "verb=run&local_slot=2026-01-04T00%3A30").status, 303);
    eventually(|| !scheduler.history("job", 1).wait().unwrap().is_empty());
    assert_has(
        &site.get("/job?id=job").text,
        &["2026-01-03T15:30:00Z", "2026-01-04 00:30:00 KST", "Redo this slot"],
    );
}
