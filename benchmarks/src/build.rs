//! What the toolkit adds to a user's build: crates, and the time that 500 attributes take.

use std::{collections::BTreeSet, path::PathBuf, time::Instant};

use anyhow::{Result, bail, ensure};

use crate::harness::{self, Figures, at_most};

const FUNCTIONS: usize = 500;
const FIGURES: [&str; 3] = ["s to check", "s to build", "s to build for release"];
const SIDES: [&str; 3] = ["attributes", "closures added by hand", "bare functions"];

/// A crate that depends on the default build.
fn users_crate() -> Result<PathBuf> {
    let repository = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..");
    let folder = repository.join("benchmarks/target/users-crate");
    std::fs::create_dir_all(folder.join("src"))?;
    let manifest = format!(
        "[workspace]\n[package]\nname = \"user\"\nedition = \"2024\"\n[dependencies]\nscheduled-runtime.path = {:?}\n",
        repository.join("scheduled-runtime")
    );
    std::fs::write(folder.join("Cargo.toml"), manifest)?;
    std::fs::copy(repository.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(folder)
}

pub fn compare() -> Result<()> {
    let sides = harness::compare(&SIDES, |side| harness::own_program(&["build", side]))?;
    harness::table(&format!("{FUNCTIONS} functions, with the dependencies built"), &sides, &FIGURES);
    let tree = harness::cargo(users_crate()?)
        .args(["tree", "--edges", "normal,build", "--prefix", "none"])
        .output()?;
    ensure!(tree.status.success());
    let tree = String::from_utf8(tree.stdout)?;
    let crates: BTreeSet<_> =
        tree.lines().skip(1).map(|line| Vec::from_iter(line.split(' ').take(2))).collect();
    at_most("crates in the default build", crates.len() as f64, 55.0);
    let is_heavy =
        |name: &str| ["sqlx", "http", "hyper", "rustls"].iter().any(|heavy| name.starts_with(heavy));
    at_most(
        "those for SQL, HTTP or TLS",
        crates.iter().filter(|words| is_heavy(words[0])).count() as f64,
        0.0,
    );
    Ok(())
}

fn source(side: &str) -> String {
    let (mut functions, mut main) = (String::new(), String::new());
    for number in 0..FUNCTIONS {
        let cron = format!("0 {} {} * * MON-FRI", number % 60, number % 24);
        match side {
            "attributes" => functions += &format!("#[scheduled(cron = {cron:?}, zone = \"Asia/Seoul\")]\n"),
            "bare functions" => main += &format!("job{number}()?;\n"),
            _ => {
                main += &format!(
                    "scheduler.add(Job::from_fn(\"job{number}\", Trigger::cron({cron:?})?, |_| job{number}())).wait()?;\n"
                )
            }
        }
        functions +=
            &format!("fn job{number}() -> std::io::Result<()> {{ std::fs::write(\"{number}\", \"\") }}\n");
    }
    format!(
        "use scheduled_runtime::*;\n{functions}fn main() -> Result<(), Box<dyn std::error::Error>> {{\n\
         let scheduler = Scheduler::builder().start()?;\n{main}Ok(scheduler.stopped().wait()?)\n}}\n"
    )
}

pub fn measure(arguments: &[&str]) -> Result<Figures> {
    let [side] = *arguments else { bail!("expected a side") };
    let folder = users_crate()?;
    let time = |command: &[&str], source: &str| {
        std::fs::write(folder.join("src/main.rs"), source)?;
        let start = Instant::now();
        ensure!(harness::cargo(&folder).args(command).env("CARGO_INCREMENTAL", "0").status()?.success());
        Ok(start.elapsed().as_secs_f64())
    };
    let commands: [&[&str]; 3] = [&["check"], &["build"], &["build", "--release"]];
    let measure = |(figure, command): (&str, &[&str])| {
        time(command, "fn main() {}")?;
        Ok((figure.to_owned(), time(command, &source(side))?))
    };
    FIGURES.into_iter().zip(commands).map(measure).collect()
}
