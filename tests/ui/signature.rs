use scheduled_runtime::{Context, scheduled};

#[scheduled(on_demand)]
fn generic<T>() {}

#[scheduled(on_demand)]
unsafe fn unchecked() {}

#[scheduled(on_demand)]
fn borrows(_: &Context) {}

#[scheduled(on_demand)]
struct Service;

impl Service {
    #[scheduled(on_demand)]
    fn method(&self) {}
}

fn main() {
    generic::<u8>();
    Service.method();
}
