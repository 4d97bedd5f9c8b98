//! Measures the toolkit beside its peers and the machine's limits. `docs/benchmarks.md` has the method.
//!
//! `cargo run --release -- [section…]`; `ROUNDS` sets how often each side is measured.

mod admin;
mod batch;
mod build;
mod calls;
mod database;
mod harness;
mod memory;
mod next_after;
mod store;

use anyhow::{Result, bail};

type Section = (&'static str, fn() -> Result<()>);

const SECTIONS: &[Section] = &[
    ("next_after", next_after::compare),
    ("single", memory::single),
    ("burst", memory::burst),
    ("footprint", memory::footprint),
    ("idle", memory::idle),
    ("calls", calls::compare),
    ("wide", memory::wide),
    ("build", build::compare),
    ("store", store::throughput),
    ("store_latency", store::latency),
    ("store_scale", store::scale),
    ("batch", batch::small),
    ("batch_large", batch::large),
    ("admin", admin::compare),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if let ["--measure", kind, ref rest @ ..] = arguments[..] {
        let figures = match kind {
            "firings" => memory::measure_firings(rest),
            "footprint" => memory::measure_footprint(rest),
            "idle" => memory::measure_idle(rest),
            "next_after" => next_after::measure(rest),
            "calls" => calls::measure(rest),
            "store" => store::measure(rest),
            "build" => build::measure(rest),
            "hold" => return store::hold_a_run(rest[0]),
            "batch" => batch::measure(rest),
            "admin" => admin::measure(rest),
            _ => bail!("unknown measurement {kind}"),
        };
        harness::answer(&figures?);
    }
    let names: Vec<_> = SECTIONS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = arguments.iter().find(|argument| !names.contains(argument)) {
        bail!("there is no section {unknown}; the sections are {}", names.join(", "));
    }
    for (name, section) in
        SECTIONS.iter().filter(|(name, _)| arguments.is_empty() || arguments.contains(name))
    {
        println!("\n## {name}\n");
        section()?;
    }
    Ok(())
}
