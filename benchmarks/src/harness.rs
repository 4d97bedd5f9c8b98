//! Runs each side in a process of its own, in turns, and prints medians with their ratios.

use std::{
    collections::BTreeMap,
    fmt,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

pub type Figures = BTreeMap<String, f64>;

pub fn figures<const N: usize>(pairs: [(&str, f64); N]) -> Figures {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Ends a measuring process at once, whatever its schedulers still do.
pub fn answer(figures: &Figures) -> ! {
    println!("{}", serde_json::json!(figures));
    std::process::exit(0)
}

pub fn own_program(arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().expect("a running program has a path"));
    command.arg("--measure").args(arguments);
    command
}

pub fn cargo(folder: impl AsRef<std::path::Path>) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).arg("--quiet");
    // Build scripts that watch what Cargo sets for this program would be run again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    cargo
}

pub fn run(command: &mut Command) -> Result<Figures> {
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("could not run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_str(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default())?)
}

/// The rounds of one side.
pub struct Side {
    pub name: String,
    rounds: Vec<Figures>,
}

impl Side {
    pub fn get(&self, figure: &str) -> Spread {
        let mut values: Vec<f64> =
            self.rounds.iter().filter_map(|round| round.get(figure).copied()).collect();
        assert!(!values.is_empty(), "{} has no figure {figure}", self.name);
        Spread { median: percentile(&mut values, 50), least: values[0], most: values[values.len() - 1] }
    }

    pub fn figure_names(&self) -> impl Iterator<Item = &str> {
        self.rounds[0].keys().map(String::as_str)
    }
}

/// Measures the sides in turns, so that a slow minute on the machine hits them all.
pub fn compare(names: &[&str], command: impl Fn(&str) -> Command) -> Result<Vec<Side>> {
    let rounds = std::env::var("ROUNDS").map_or(Ok(3), |rounds| rounds.parse())?;
    let mut sides: Vec<_> =
        names.iter().map(|&name| Side { name: name.to_owned(), rounds: Vec::new() }).collect();
    for _ in 0..rounds {
        for side in &mut sides {
            side.rounds.push(run(&mut command(&side.name))?);
        }
    }
    Ok(sides)
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    least: f64,
    most: f64,
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match self.median {
            100.0.. => 0,
            10.0.. => 1,
            1.0.. => 2,
            _ => 3,
        };
        write!(f, "{:.digits$} ({:.digits$}–{:.digits$})", self.median, self.least, self.most)
    }
}

pub fn table(title: &str, sides: &[Side], figures: &[&str]) {
    println!("| {title} | {} |\n|---|{}", figures.join(" | "), "---|".repeat(figures.len()));
    for side in sides {
        let cells: Vec<_> = figures.iter().map(|figure| side.get(figure).to_string()).collect();
        println!("| {} | {} |", side.name, cells.join(" | "));
    }
    println!();
}

pub fn at_least(what: &str, ratio: f64, target: f64) {
    println!(
        "- {what}: {ratio:.2}, target at least {target}: {}",
        if ratio >= target { "met" } else { "MISSED" }
    );
}

pub fn at_most(what: &str, ratio: f64, target: f64) {
    println!(
        "- {what}: {ratio:.2}, target at most {target}: {}",
        if ratio <= target { "met" } else { "MISSED" }
    );
}

/// Sorts `values`.
pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() * percent / 100).copied().unwrap_or(f64::MAX)
}

pub fn cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime)
        .try_into()
        .expect("CPU time is positive")
}

/// A number from a `/proc/…/status` file, such as `VmRSS` in KiB.
pub fn status_field(path: impl AsRef<std::path::Path>, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(path)?;
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next());
    Ok(value.context("no such field")?.parse()?)
}
