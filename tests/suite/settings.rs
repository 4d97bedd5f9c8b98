//! The settings file, the environment and placeholders.

use crate::{
    signals::subject,
    support::{process::*, *},
};

fn refusal(toml: impl AsRef<[u8]>) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("scheduled.toml"), toml).unwrap();
    output_of(subject(&["nightly-settle"]).current_dir(&folder), 1)
}

#[test]
fn the_builder_beats_the_environment_which_beats_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = subject(&["nightly-settle"]);
    command.current_dir(&folder);
    let schedule = |command: &mut _| Process::start(command).wait_for("job `nightly-settle`");
    assert_has(&schedule(&mut command), &["at 09:00 on Monday to Friday (Asia/Seoul)"]);
    std::fs::write(
        folder.path().join("scheduled.toml"),
        "\u{feff}[jobs.nightly-settle]\r\ncron = \"0 ${MINUTE:1} 9 * * *\"\r\n",
    )
    .unwrap();
    assert_has(&schedule(&mut command), &["at 09:01 every day (Asia/Seoul)"]);
    assert_has(&schedule(command.env("SCHEDULED_JOBS__NIGHTLY_SETTLE__CRON", "0 2 9 * * *")), &["at 09:02"]);
    assert_has(&schedule(command.env("ENTRY", "builder")), &["at 09:03"]);
    assert_has(&schedule(command.env("SCHEDULED_JOBS__NIGHTLY_SETTLE__ENABLED", "FALSE")), &["disabled"]);
}

#[test]
fn a_wrong_setting_stops_start_up_with_its_place_and_the_fix() {
    for (toml, parts) in [
        ("\npoolSize = 5", &["scheduled.toml:2", "did you mean `pool_size`"][..]),
        ("pool_size = 0", &["scheduled.toml:1", "write 1 to"]),
        ("pool_size = 2.5", &["not a whole number"]),
        ("zone = 'Seoul'", &["did you mean `Asia/Seoul`"]),
        ("lease = 15", &["has no unit", "15s"]),
        ("[job.nightly-settle]\ncron = '@daily'", &["did you mean `jobs`"]),
        ("[jobs.nightly_setle]", &["scheduled.toml:1", "did you mean `nightly-settle`"]),
        ("[[jobs.nightly-settle]]\ncron = '@daily'", &["single brackets"]),
        ("[jobs.nightly-settle]\n\nfixedDelay = 5", &["scheduled.toml:3", "fixed_delay_ms"]),
        ("[jobs.nightly-settle]\ncron = '0 0 9 * * 1-5'", &["scheduled.toml:2", "in Quartz"]),
        ("[jobs.nightly-settle]\ncron = '@daily'\nfixed_rate = '1s'", &["scheduled.toml:3", "two schedules"]),
        ("[jobs.nightly-settle]\npool = 'report'\n[pools]\nreports = 1", &["did you mean `reports`"]),
        ("store = '${DATABASE:}'", &["scheduled.toml:1", "no URL is set"]),
        ("zone = '${NO_ZONE}'", &["scheduled.toml:1", "`NO_ZONE` is not set"]),
    ] {
        assert_has(&refusal(toml), parts);
    }
    assert_has(&refusal(b"zone = '\xff'"), &["save it as UTF-8"]);
}

#[test]
fn errors_never_show_a_password() {
    for toml in [
        "store = \"postgres://u:hunter2@h/db",
        "store = 'postgre://u:hunter2@h/db'",
        "stor = 'postgres://u:hunter2@h/db'",
        "store = 'postgres://u:hunter2${@h/db'",
        "[admin]\ntoken = hunter2",
    ] {
        let output = refusal(toml);
        assert!(output.contains("scheduled.toml:") && !output.contains("hunter2"), "{output}");
    }
}

#[cfg(not(feature = "mysql"))]
#[test]
fn a_setting_whose_feature_is_off_names_it() {
    assert_has(&refusal("store = 'mysql://localhost/db'"), &["the `mysql` feature"]);
}

#[test]
fn a_wrong_variable_is_named() {
    for (name, value, parts) in [
        ("SCHEDULED_POOL_SIZE", "many", &["`SCHEDULED_POOL_SIZE`", "not a whole number"][..]),
        ("SCHEDULED_POOLSIZE", "2", &["did you mean `SCHEDULED_POOL_SIZE`"]),
        ("SCHEDULED_JOBS_FAR_OFF_CRON", "@daily", &["two underscores"]),
        ("SCHEDULED_JOBS__FAR_OF__CRON", "@daily", &["did you mean `far_off`"]),
        ("SCHEDULED_CONFIG", "missing.toml", &["missing.toml", "check the path"]),
        ("SCHEDULED_STORE", "", &["`SCHEDULED_STORE`", "no URL is set", "`memory`"]),
        ("SCHEDULED_STORE_URL", "sqlite://jobs.db", &["`SCHEDULED_STORE_URL` is not `SCHEDULED_STORE`"]),
        ("TZ", "Mars/Olympus", &["`Mars/Olympus`", "set `zone`"]),
    ] {
        assert_has(&output_of(subject(&["far_off"]).env(name, value), 1), parts);
    }
    let process = Process::start(
        subject(&["far_off"]).env("SCHEDULED_SERVICE_HOST", "x").env("SCHEDULED_POOL_SIZE", ""),
    );
    process.wait_for("job `far_off`");
    assert_has(&process.output(), &["`SCHEDULED_SERVICE_HOST` is not a setting"]);
}

#[test]
fn placeholders_are_filled_at_start_up() {
    let mut process = Process::start(&mut subject(&["optional"]));
    process.wait_for("job `optional`: disabled");
    process.terminate();
    Process::start(subject(&["optional"]).env("CRON", "* * * * * *")).wait_for_lines("optional", 2);
    assert_has(&output_of(subject(&["required"]).env("REQUIRED_CRON", ""), 1), &["or is empty"]);
    assert_has(&output_of(&mut subject(&["required"]), 1), &["subject.rs:", "`REQUIRED_CRON` is not set"]);
    assert_has(
        &output_of(subject(&["required"]).env("REQUIRED_CRON", "0 0"), 1),
        &["${REQUIRED_CRON}", "2 fields"],
    );
    Process::start(subject(&["required"]).env("SCHEDULED_JOBS__REQUIRED__CRON", "@hourly"))
        .wait_for("every hour (Asia/Seoul)");
}

#[test]
fn a_zone_in_the_file_holds_for_a_cron_in_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("scheduled.toml"),
        "store = 'memory'\njobs.far_off.zone = 'Asia/Seoul'",
    )
    .unwrap();
    let mut command = subject(&["far_off"]);
    command
        .current_dir(&folder)
        .env("SCHEDULED_JOBS__FAR_OFF__CRON", "@daily")
        .env("SCHEDULED_STORE_URL", "sqlite://jobs.db");
    let process = Process::start(&mut command);
    assert_has(&process.wait_for("job `far_off`"), &["every day (Asia/Seoul)"]);
    assert_has(&process.output(), &["`SCHEDULED_STORE_URL` is not a setting"]);
}
