//! Everything together, under abuse, on database servers of its own:
//!
//! `SOAK_MINUTES=30 cargo test --all-features --test suite soak -- --ignored --nocapture`

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Instant,
};

use rustix::process::Signal;
use scheduled_runtime::{Backend, jiff::Timestamp};
use sqlx::Row;

use super::*;
use crate::{
    admin::{TOKEN, send},
    batch::kills,
    support::*,
};

const JOBS: [(&str, i64); 3] = [("tick", 100), ("each_second", 1000), ("overlapping", 200)];
const IMPORT_ROWS: i64 = 5000;
const HISTORY_LIMIT: usize = 3000;

/// Of each job, the slot in ms, the attempt, and whether that was not interrupted.
type Recorded = [BTreeSet<(i64, u32, bool)>; JOBS.len()];

/// The database, and the means to restart it and to fill its disk.
struct Servers {
    folder: tempfile::TempDir,
    backend: Backend,
    /// Whether the folder is a small volume of its own, which takes root.
    is_mounted: bool,
}

impl Servers {
    fn new(backend: Backend) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let is_mounted = std::env::var_os("SOAK_FULL_DISK").is_some();
        assert!(
            !is_mounted
                || Command::new("mount")
                    .args(["-t", "tmpfs", "-o", "size=900m,mode=755", "scratch"])
                    .arg(folder.path())
                    .status()
                    .unwrap()
                    .success()
        );
        Self { folder, backend, is_mounted }
    }

    fn run(&self, action: &str) -> Option<String> {
        let name = match self.backend {
            Backend::Sqlite => return None,
            Backend::Postgres => "postgres",
            Backend::MySql => "mysql",
        };
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/databases"));
        script
            .args([action, name])
            .env("DATABASES_DIR", self.folder.path())
            .env("POSTGRES_PORT", "14320")
            .env("MYSQL_PORT", "13060")
            .env("POSTGRES_WAL", "64MB");
        let output = script.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Some(String::from_utf8(output.stdout).unwrap().trim().to_owned())
    }

    fn fill_disk_for(&self, length: std::time::Duration) {
        let path = self.folder.path().join("filler");
        std::io::copy(&mut std::io::repeat(1), &mut std::fs::File::create(&path).unwrap()).unwrap_err();
        std::thread::sleep(length);
        std::fs::remove_file(path).unwrap();
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.run("crash");
        if self.is_mounted {
            let _ = Command::new("umount").arg("--lazy").arg(self.folder.path()).status();
        }
    }
}

fn soak(backend: Backend) {
    let length = secs(60 * std::env::var("SOAK_MINUTES").map_or(4, |minutes| minutes.parse().unwrap()));
    let servers = Servers::new(backend);
    let mut database = Database::on(backend, servers.run("start"));
    if backend == Backend::Sqlite {
        database.url = format!("sqlite://{}/jobs.db", servers.folder.path().display());
    }
    let end = Timestamp::now() + length;
    // On SQLite a node's clock is the database's, so all nodes must agree on it.
    let clock = (backend != Backend::Sqlite).then(process::FakeClock::new);
    let start = |index: usize| {
        let mut command = node_command(&database.url, &["tick", "each_second", "overlapping", "timer"]);
        command.env("SCHEDULED_HISTORY_LIMIT", HISTORY_LIMIT.to_string()).env("SCHEDULED_POOL_SIZE", "3");
        JOBS.iter()
            .for_each(|(job, _)| _ = command.env(format!("SCHEDULED_JOBS__{job}__END_AT"), end.to_string()));
        if let Some(clock) = clock.as_ref().filter(|_| index == 2) {
            clock.give_to(&mut command);
        }
        let (site, process) = crate::admin::start_example(&mut command);
        (process, site.url)
    };
    let (mut nodes, urls): (Vec<_>, Vec<_>) = (0..3).map(start).unzip();
    let (urls, is_over, mut gone) = (Mutex::new(urls), AtomicBool::new(false), Vec::new());
    let (mut faults, mut peak) = (BTreeMap::<&str, u32>::new(), [0; 3]);
    let (mut recorded, mut most_rows, mut resident) = (Recorded::default(), [0; 4], Vec::new());

    let (timers, imports) = std::thread::scope(|scope| {
        let timers = scope.spawn(|| call_the_api(&urls, &is_over));
        let imports = scope.spawn(|| import_files(&database, &is_over));
        let (began, mut seed) = (Instant::now(), 7u64);
        let mut draw = |below: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (seed >> 33) % below
        };
        while began.elapsed() < length {
            std::thread::sleep(millis(1500 + draw(5000)));
            nodes
                .iter()
                .for_each(|node| peak = std::array::from_fn(|index| peak[index].max(node.usage()[index])));
            resident.push(nodes[0].usage()[0]);
            collect_history(&database, &mut recorded);
            for (most, table) in most_rows.iter_mut().zip(["runs", "jobs", "nodes", "batch_executions"]) {
                *most = database.number(&format!("SELECT COUNT(*) FROM scheduled_{table}")).max(*most);
            }
            // The first node is never killed, so that a leak in it would show.
            let victim = 1 + draw(2) as usize;
            let fault = match draw(14) {
                kind @ 0..6 => {
                    nodes[victim].signal(if kind == 0 { Signal::TERM } else { Signal::KILL });
                    nodes[victim].exit_code();
                    let (node, url) = start(victim);
                    gone.push(std::mem::replace(&mut nodes[victim], node));
                    urls.lock().unwrap()[victim] = url;
                    "kills"
                }
                6..9 => {
                    let frozen = &nodes[draw(3) as usize];
                    frozen.signal(Signal::STOP);
                    std::thread::sleep(millis(draw(5000)));
                    frozen.signal(Signal::CONT);
                    "freezes"
                }
                9 if servers.is_mounted => {
                    servers.fill_disk_for(secs(4));
                    servers.run("crash");
                    servers.run("start");
                    "full disks"
                }
                12.. if let Some(clock) = &clock => {
                    clock.set(draw(40_000) as i64 - 20_000);
                    "clock steps"
                }
                kind if backend != Backend::Sqlite => {
                    servers.run(if kind == 10 { "stop" } else { "crash" });
                    servers.run("start");
                    "database restarts"
                }
                _ => continue,
            };
            *faults.entry(fault).or_default() += 1;
        }
        is_over.store(true, SeqCst);
        (timers.join().unwrap(), imports.join().unwrap())
    });

    while database
        .number(&format!("SELECT COUNT(*) FROM scheduled_jobs WHERE standing = 0 AND due_at < {}", i64::MAX))
        > 0
        || database.number("SELECT MAX(running) FROM scheduled_jobs") > 0
    {
        assert!(Timestamp::now() < end + length + secs(120), "the backlog does not drain");
        std::thread::sleep(secs(1));
        collect_history(&database, &mut recorded);
    }
    nodes.iter_mut().for_each(Process::terminate);
    gone.append(&mut nodes);
    collect_history(&database, &mut recorded);
    let slots: Vec<_> = JOBS
        .iter()
        .zip(recorded)
        .map(|((job, period), recorded)| audit(&Vec::from_iter(recorded), &gone, job, *period, end))
        .collect();
    let fired: BTreeSet<_> = gone
        .iter()
        .flat_map(|node| node.lines_with("start timer/"))
        .map(|line| line.split(' ').nth(1).unwrap().to_owned())
        .collect();
    assert!(timers.iter().all(|id| fired.contains(id)), "a timer that was acknowledged never ran");
    assert_eq!(database.number("SELECT COUNT(*) FROM customers"), imports * IMPORT_ROWS);
    println!(
        "{backend:?}: {faults:?}; slots and further attempts {slots:?}; {} timers; {imports} imports; peak KiB, threads, files {peak:?}; \
         KiB of the first node by quarter {:?}; most runs, jobs, nodes and executions in the tables {most_rows:?}",
        timers.len(),
        [1, 2, 3, 4].map(|quarter| resident[quarter * (resident.len() - 1) / 4])
    );
    // Two sorts of run are frequent here, and pruning comes every few seconds.
    assert!(most_rows[0] < 3 * HISTORY_LIMIT as i64 && most_rows[1] < 1000 && most_rows[2] < 1000);
    assert!(peak[0] < 200_000 && peak[1] < 60 && peak[2] < 100);
}

/// Copies history out before it is pruned.
fn collect_history(database: &Database, recorded: &mut Recorded) {
    for ((job, _), recorded) in JOBS.iter().zip(recorded) {
        let rows = database.rows(&format!(
            "SELECT scheduled_at, attempt, CASE WHEN outcome = 'interrupted' THEN attempt - attempt ELSE attempt END \
             FROM scheduled_runs WHERE job_id = '{job}'"
        ));
        let run = |row: &sqlx::any::AnyRow| {
            (row.get::<i64, _>(0) / 1_000_000, row.get::<i64, _>(1) as u32, row.get::<i64, _>(2) > 0)
        };
        let runs: BTreeSet<_> = rows.iter().map(run).collect();
        assert_eq!(runs.len(), rows.len(), "{job} has an attempt twice in its history");
        recorded.extend(runs);
    }
}

/// No slot is lost, and each start of one is a different, recorded attempt.
fn audit(
    recorded: &[(i64, u32, bool)],
    nodes: &[Process],
    job: &str,
    period: i64,
    end: Timestamp,
) -> (usize, usize) {
    let by_slot: Vec<_> = recorded.chunk_by(|a, b| a.0 == b.0).collect();
    assert!(by_slot.windows(2).all(|pair| pair[1][0].0 - pair[0][0].0 == period), "{job} lost a slot");
    assert!(end.as_millisecond() - by_slot[by_slot.len() - 1][0].0 <= period);
    for attempts in &by_slot {
        let is_in_order = attempts.iter().zip(1..).all(|((_, attempt, is_final), number)| {
            *attempt == number && *is_final == (number as usize == attempts.len())
        });
        assert!(is_in_order, "{job}: {attempts:?}");
    }
    let started = printed(nodes, &format!("start {job} "));
    assert!(started.windows(2).all(|pair| pair[0] != pair[1]), "{job} started an attempt twice");
    assert!(
        started.iter().all(|run| recorded.binary_search_by_key(run, |row| (row.0, row.1)).is_ok()),
        "{job} made a run that is not recorded"
    );
    (by_slot.len(), recorded.len() - by_slot.len())
}

/// Gives the timers whose creation was acknowledged.
fn call_the_api(urls: &Mutex<Vec<String>>, is_over: &AtomicBool) -> Vec<String> {
    let bearer = format!("Bearer {TOKEN}");
    let create = |number: usize| {
        std::thread::sleep(millis(100));
        let (url, id) = (urls.lock().unwrap()[number % 3].clone(), format!("timer/{number}"));
        drop(send(
            "GET",
            &format!("{url}{}", ["/", "/timeline", "/api/jobs", "/metrics"][number % 4]),
            &[("authorization", &bearer)],
            "",
        ));
        let body = serde_json::json!({ "id": id, "handler": "timer", "initial_delay": "1s" }).to_string();
        send("POST", &format!("{url}/api/jobs"), &[("authorization", &bearer)], &body)
            .is_ok_and(|answer| answer.status == 201)
            .then_some(id)
    };
    (0..).take_while(|_| !is_over.load(SeqCst)).filter_map(create).collect()
}

/// The table's key would refuse a row that came twice, and the count afterwards shows one that never came.
fn import_files(database: &Database, is_over: &AtomicBool) -> i64 {
    let mut done = 0;
    while !is_over.load(SeqCst) {
        let file = database.folder.path().join(format!("{done}.csv"));
        let rows: String =
            (0..IMPORT_ROWS).map(|row| format!("{},n,e,1.50\n", done * IMPORT_ROWS + row)).collect();
        std::fs::write(&file, format!("id,name,email,balance\n{rows}")).unwrap();
        for tries in 1.. {
            assert!(tries < 100, "an import never completes");
            let mut process = Process::start(&mut kills::import(database, &file));
            std::thread::sleep(millis(150 * tries * tries.min(5)));
            if process.has_ended() && process.exit_code() == Some(0) {
                break;
            }
        }
        done += 1;
        std::thread::sleep(secs(10));
    }
    done
}

#[test]
#[ignore = "it takes minutes"]
fn sqlite() {
    soak(Backend::Sqlite);
}

#[test]
#[ignore = "it takes minutes"]
fn postgres() {
    soak(Backend::Postgres);
}

#[test]
#[ignore = "it takes minutes"]
fn mysql() {
    soak(Backend::MySql);
}
