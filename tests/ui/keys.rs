use scheduled_runtime::scheduled;

#[scheduled(fixedDelay = 1000)]
fn job1() {}

#[scheduled(fixedRateString = "PT5S")]
fn job2() {}

#[scheduled(cron = "@daily", retires = 3)]
fn job3() {}

#[scheduled(cron = "@daily", colour = 3)]
fn job4() {}

#[scheduled(fixed_rate_ms = 5, timeUnit = SECONDS)]
fn job5() {}

#[scheduled("@daily")]
fn job6() {}

#[scheduled(cron)]
fn job7() {}

#[scheduled()]
fn job8() {}

#[scheduled(times = 3)]
fn job9() {}

#[scheduled(initial_delay = "1s", times = 3)]
fn job10() {}

#[scheduled(cron = "@daily", cron = "@hourly")]
fn job11() {}

#[scheduled(cron = "@daily", fixed_rate = "1s")]
fn job12() {}

#[scheduled(fixed_rate_ms = 1, fixed_rate = "1s")]
fn job13() {}

#[scheduled(fixed_rate = "1s", zone = "UTC")]
fn job14() {}

#[scheduled(on_demand, times = 2)]
fn job15() {}

#[scheduled(on_demand, max_concurrent = 2)]
fn job16() {}

#[scheduled(on_demand, name = "a", name = "b")]
fn job17() {}

#[scheduled(cron = "@daily", retries = 1)]
#[scheduled(cron = "@hourly", retries = 2)]
fn job18() {}

#[scheduled(cron = "@daily", name = "a")]
#[scheduled(cron = "@hourly", name = "b")]
fn job19() {}

fn main() {}
