//! A program whose jobs were never linked.

fn main() -> scheduled_runtime::Result<()> {
    scheduled_runtime::run_scheduled()
}
