//! Examples and test programs as real processes.

use std::{
    io::{BufRead, BufReader, Read},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, LazyLock, Mutex},
    thread::JoinHandle,
};

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

/// Built here, since not every way of running tests builds examples.
static EXAMPLES: LazyLock<PathBuf> = LazyLock::new(|| {
    let features = [
        ("browser-tests", cfg!(feature = "browser-tests")),
        ("admin", cfg!(feature = "admin")),
        ("batch", cfg!(feature = "batch")),
        ("sqlite", cfg!(feature = "sqlite")),
        ("postgres", cfg!(feature = "postgres")),
        ("mysql", cfg!(feature = "mysql")),
        ("metrics", cfg!(feature = "metrics")),
    ];
    let features: Vec<_> = features.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| *name).collect();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--quiet",
        "--examples",
        "--no-default-features",
        "--features",
        &features.join(","),
    ]);
    // Build scripts that watch what Cargo sets for a test would be run again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    assert!(
        cargo
            .args((!cfg!(debug_assertions)).then_some("--release"))
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .status()
            .unwrap()
            .success()
    );
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples")
});

pub fn example(name: &str) -> Command {
    let mut command = Command::new(EXAMPLES.join(name));
    command.env_clear().env("TZ", "UTC");
    command
}

/// It is killed when dropped.
pub struct Process {
    child: Child,
    /// Standard output and standard error together.
    lines: Arc<Mutex<Vec<String>>>,
    readers: Vec<JoinHandle<()>>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let pipes: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        let readers = pipes.map(|pipe| {
            let lines = Arc::clone(&lines);
            std::thread::spawn(move || {
                BufReader::new(pipe)
                    .lines()
                    .map_while(Result::ok)
                    .for_each(|line| lines.lock().unwrap().push(line))
            })
        });
        Self { child, lines, readers: readers.into() }
    }

    pub fn lines_with(&self, text: &str) -> Vec<String> {
        self.lines.lock().unwrap().iter().filter(|line| line.contains(text)).cloned().collect()
    }

    pub fn output(&self) -> String {
        self.lines_with("").join("\n")
    }

    #[track_caller]
    pub fn wait_for_lines(&self, text: &str, count: usize) -> Vec<String> {
        eventually(|| self.lines_with(text).len() >= count);
        self.lines_with(text)
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_for_lines(text, 1).remove(0)
    }

    /// Resident KiB, threads and open files.
    #[cfg(all(feature = "postgres", feature = "mysql", feature = "admin", feature = "batch"))]
    pub fn usage(&self) -> [usize; 3] {
        let folder = format!("/proc/{}", self.child.id());
        let count = |name| std::fs::read_dir(format!("{folder}/{name}")).unwrap().count();
        let pages: usize = std::fs::read_to_string(format!("{folder}/statm"))
            .unwrap()
            .split(' ')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        [4 * pages, count("task"), count("fd")]
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually(|| self.has_ended());
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.exit_code(), Some(0));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- process {} printed:\n{}", self.child.id(), self.output());
        }
    }
}

/// The output of a program that ends by itself with `code`.
#[track_caller]
pub fn output_of(command: &mut Command, code: i32) -> String {
    let mut process = Process::start(command);
    assert_eq!(process.exit_code(), Some(code));
    process.output()
}

/// A wall clock for processes, by `faketime`. Their monotonic clock stays real.
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub struct FakeClock(tempfile::NamedTempFile);

#[cfg(any(feature = "postgres", feature = "mysql"))]
impl FakeClock {
    pub fn new() -> Self {
        let clock = Self(tempfile::NamedTempFile::new().unwrap());
        clock.set(0);
        clock
    }

    /// In seconds from the real time.
    pub fn set(&self, offset: i64) {
        let new = self.0.path().with_extension("new");
        std::fs::write(&new, format!("{offset:+}")).unwrap();
        std::fs::rename(new, &self.0).unwrap();
    }

    pub fn give_to<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(std::path::Path::new(&library).exists(), "install Debian's `faketime`");
        command.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", self.0.path());
        command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("FAKETIME_NO_CACHE", "1")
    }
}
