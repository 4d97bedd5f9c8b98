//! Firings with the `metrics` feature on and a Prometheus recorder installed.
#![allow(dead_code, reason = "it takes one measurement from the modules that it shares")]

mod harness;
mod memory;

fn main() -> anyhow::Result<()> {
    metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder()?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    harness::answer(&memory::measure_firings(&Vec::from_iter(arguments.iter().map(String::as_str)))?)
}
