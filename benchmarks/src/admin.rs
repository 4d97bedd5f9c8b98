//! Each route and view at 100 and at 100,000 jobs, and lateness while the API is under load.

use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use scheduled_runtime::{
    Context, Job, Scheduler, Trigger,
    batch::{BatchJob, Parameters, Repeat},
    jiff::Timestamp,
    scheduled,
};

use crate::{
    database,
    harness::{self, Figures, at_most, percentile},
};

const TOKEN: &str = "only for the benchmark";
const NEW: &str = r#"{"id": "new", "handler": "nothing", "cron": "@yearly"}"#;

/// In an order that leaves things as it found them.
const REQUESTS: [(&str, &str, &str); 26] = [
    ("GET", "/api/jobs?limit=50", ""),
    ("GET", "/api/jobs?limit=50&q=job/", ""),
    ("GET", "/api/jobs?limit=50&q=absent", ""),
    ("POST", "/api/jobs", NEW),
    ("GET", "/api/jobs/new", ""),
    ("PATCH", "/api/jobs/new", r#"{"cron": "@monthly"}"#),
    ("POST", "/api/jobs/new/pause", ""),
    ("POST", "/api/jobs/new/resume", ""),
    ("POST", "/api/jobs/new/cancel", ""),
    ("POST", "/api/jobs/new/run", ""),
    ("GET", "/api/jobs/job%2F0000001/runs", ""),
    ("GET", "/api/cron?expr=@daily", ""),
    ("GET", "/api/nodes", ""),
    ("GET", "/api/batch/executions", ""),
    ("GET", "/api/openapi.json", ""),
    ("GET", "/metrics", ""),
    ("GET", "/health", ""),
    ("GET", "/", ""),
    ("GET", "/job?id=job%2F0000001", ""),
    ("GET", "/new", ""),
    ("GET", "/edit?id=new", ""),
    ("GET", "/timeline", ""),
    ("GET", "/batch", ""),
    ("GET", "/execution?id=1", ""),
    ("GET", "/nodes", ""),
    ("DELETE", "/api/jobs/new", ""),
];

#[scheduled(on_demand)]
fn nothing() {}

pub fn compare() -> Result<()> {
    for store in ["memory", "postgres"] {
        let sides =
            harness::compare(&["100", "100000"], |jobs| harness::own_program(&["admin", store, jobs]))?;
        println!("| ms, {store} | 100 jobs | 100,000 jobs | ratio, target at most 2 |\n|---|---|---|---|");
        for request in sides[0].figure_names() {
            let (small, large) = (sides[0].get(request), sides[1].get(request));
            let ratio = large.median / small.median;
            println!(
                "| `{request}` | {small} | {large} | {ratio:.2}{} |",
                if ratio > 2.0 { " MISSED" } else { "" }
            );
        }
        println!();
    }
    let sides = harness::compare(&["this process", "another process"], |loaded| {
        harness::own_program(&["admin", "load", loaded])
    })?;
    harness::table("load on", &sides, &["median ms late", "p99 ms late"]);
    for figure in ["median ms late", "p99 ms late"] {
        at_most(
            &format!("{figure}, own load over another's"),
            sides[0].get(figure).median / sides[1].get(figure).median,
            2.0,
        );
    }
    Ok(())
}

fn free_address() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}

fn serve(store: &str, jobs: usize, address: &str) -> Result<Scheduler> {
    let store = if store == "memory" { store.to_owned() } else { database::fresh(store)? };
    let batch_job = BatchJob::new("job").tasklet("step", |_| Ok(Repeat::Finished));
    let scheduler = Scheduler::builder()
        .only(["nothing"])
        .store(store)
        .admin_listen(address)
        .admin_token(TOKEN)
        .batch_job(batch_job)
        .start()?;
    scheduler.batch().launch("job", Parameters::new()).wait()?;
    // Each job runs once at the start, so that history has grown with the jobs.
    let job = |number: usize| {
        Job::from_handler(format!("job/{number:07}"), Trigger::fixed_rate(Duration::from_hours(1)), "nothing")
            .r#async()
    };
    scheduler.add_all((0..jobs).map(job)).wait()?;
    while scheduler
        .activity(1)
        .wait()?
        .upcoming
        .first()
        .is_some_and(|job| job.next_at < Some(Timestamp::now()))
    {
        sleep(Duration::from_millis(100));
    }
    Ok(scheduler)
}

fn request(agent: &ureq::Agent, address: &str, (method, path, body): (&str, &str, &str)) -> Result<()> {
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(format!("http://{address}{path}"))
        .header("authorization", format!("Bearer {TOKEN}"));
    let mut response =
        if body.is_empty() { agent.run(request.body(())?) } else { agent.run(request.body(body)?) }?;
    ensure!(response.status().is_success());
    Ok(response.body_mut().read_to_vec().map(drop)?)
}

pub fn measure(arguments: &[&str]) -> Result<Figures> {
    let (agent, address) = (ureq::Agent::config_builder().proxy(None).build().new_agent(), free_address()?);
    match *arguments {
        ["serve", address] => {
            serve("memory", 1000, address)?.stopped().wait().map(|()| Figures::new()).map_err(Into::into)
        }
        ["client", address] => REQUESTS
            .iter()
            .filter(|(method, path, _)| *method == "GET" && !path.contains("new"))
            .cycle()
            .try_for_each(|each| request(&agent, address, *each))
            .map(|()| Figures::new()),
        ["load", loaded] => {
            let (scheduler, other) = (serve("memory", 1000, &address)?, free_address()?);
            let mut children = vec![harness::own_program(&["admin", "serve", &other]).spawn()?];
            sleep(Duration::from_millis(500));
            for _ in 0..2 {
                children.push(
                    harness::own_program(&[
                        "admin",
                        "client",
                        if loaded == "this process" { &address } else { &other },
                    ])
                    .spawn()?,
                );
            }
            let late = Arc::new(Mutex::new(Vec::new()));
            let samples = late.clone();
            let note = move |context: Context| {
                samples
                    .lock()
                    .unwrap()
                    .push(Timestamp::now().duration_since(context.scheduled_at()).as_secs_f64() * 1e3)
            };
            scheduler
                .add(Job::from_fn("probe", Trigger::fixed_rate(Duration::from_millis(5)), note))
                .wait()?;
            sleep(Duration::from_secs(4));
            for child in children.iter_mut().rev() {
                ensure!(child.try_wait()?.is_none(), "the load stopped");
                child.kill().and_then(|()| child.wait())?;
            }
            let mut late = late.lock().unwrap();
            Ok(harness::figures([
                ("median ms late", percentile(&mut late, 50)),
                ("p99 ms late", percentile(&mut late, 99)),
            ]))
        }
        [store, jobs] => {
            serve(store, jobs.parse()?, &address)?;
            let mut times = REQUESTS.map(|_| Vec::new());
            for _ in 0..30 {
                for (each, times) in REQUESTS.iter().zip(&mut times) {
                    let start = Instant::now();
                    request(&agent, &address, *each)?;
                    times.push(start.elapsed().as_secs_f64() * 1e3);
                }
            }
            Ok(REQUESTS
                .iter()
                .zip(times)
                .map(|((method, path, _), mut times)| {
                    (format!("{method} {path}"), percentile(&mut times, 50))
                })
                .collect())
        }
        _ => bail!("expected a store and a size"),
    }
}
