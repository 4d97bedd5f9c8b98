use scheduled_runtime::scheduled;

#[scheduled(fixed_delay = 1000)]
fn job1() {}

#[scheduled(fixed_delay_ms = "5s")]
fn job2() {}

#[scheduled(fixed_delay_ms = 1.5)]
fn job3() {}

#[scheduled(fixed_delay = "1000")]
fn job4() {}

#[scheduled(fixed_delay = "soon")]
fn job5() {}

#[scheduled(fixed_delay = "1 month")]
fn job6() {}

#[scheduled(fixed_delay = "-5s")]
fn job7() {}

#[scheduled(fixed_delay = "40000d")]
fn job8() {}

#[scheduled(fixed_rate_ms = 0)]
fn job9() {}

#[scheduled(fixed_rate_ms = 5 - 5)]
fn job10() {}

#[scheduled(fixed_rate_ms = -5)]
fn job11() {}

#[scheduled(cron = DAILY)]
fn job12() {}

#[scheduled(cron = "@daily", times = 0)]
fn job13() {}

#[scheduled(cron = "@daily", times = 5000000000)]
fn job14() {}

#[scheduled(cron = "@daily", misfire = "ignore")]
fn job15() {}

#[scheduled(cron = "@daily", start_at = "2027-03-01 09:00")]
fn job16() {}

#[scheduled(cron = "@daily", start_at = "tomorrow")]
fn job17() {}

#[scheduled(once_at = "2300-01-01T00:00:00Z")]
fn job18() {}

#[scheduled(cron = "@daily", start_at = "2028-01-01T00:00:00Z", end_at = "2027-01-01T00:00:00Z")]
fn job19() {}

#[scheduled(on_demand, name = "")]
fn job20() {}

#[scheduled(on_demand, async = "yes")]
fn job21() {}

fn main() {}
