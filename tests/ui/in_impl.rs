use scheduled_runtime::scheduled;

struct Service;

impl Service {
    #[scheduled(on_demand)]
    fn tick() {}
}

fn main() {}
