use scheduled_runtime::scheduled;

#[scheduled(cron = "0 0 25 * * *")]
fn job1() {}

#[scheduled(cron = "0 0 9 * * 1-5")]
fn job2() {}

#[scheduled(cron = "0 0 0 30 FEB *")]
fn job3() {}

#[scheduled(cron = "0 9 * * 1", dialect = "spring")]
fn job4() {}

#[scheduled(cron = "@daily", dialect = "cronie")]
fn job5() {}

#[scheduled(cron = "")]
fn job6() {}

#[scheduled(cron = "@reboot")]
fn job7() {}

#[scheduled(cron = "${CRON:0 0 9 * *  * * *}")]
fn job8() {}

#[scheduled(cron = "${CRON")]
fn job9() {}

#[scheduled(cron = "${}")]
fn job10() {}

#[scheduled(cron = "${A:${B}}")]
fn job11() {}

#[scheduled(cron = "@daily", zone = "Seoul")]
fn job12() {}

#[scheduled(cron = "@daily", zone = "KST")]
fn job13() {}

fn main() {}
