//! Sets `cfg(store)` when the feature of any database is on, and `cfg(linux_timers)` on Linux.

/// With this variable set, Linux runs the timer code of the other systems, so that it can be tested there.
const PORTABLE: &str = "TEST_PORTABLE_TIMERS";

fn main() {
    println!("cargo::rerun-if-env-changed={PORTABLE}");
    println!("cargo::rustc-check-cfg=cfg(store, linux_timers)");
    if cfg!(any(feature = "sqlite", feature = "postgres", feature = "mysql")) {
        println!("cargo::rustc-cfg=store");
    }
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux")
        && std::env::var_os(PORTABLE).is_none()
    {
        println!("cargo::rustc-cfg=linux_timers");
    }
}
