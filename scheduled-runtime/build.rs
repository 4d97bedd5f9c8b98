//! Sets `cfg(store)` when the feature of any database is on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(store)");
    if cfg!(any(feature = "sqlite", feature = "postgres", feature = "mysql")) {
        println!("cargo::rustc-cfg=store");
    }
}
