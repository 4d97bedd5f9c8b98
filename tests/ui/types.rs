use scheduled_runtime::scheduled;

#[scheduled(on_demand)]
fn takes(_: String) {}

#[scheduled(on_demand)]
fn gives() -> u32 {
    1
}

fn main() {}
