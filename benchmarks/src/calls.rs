//! Each call on a scheduler, at 100 and at 1,000,000 jobs, by `.wait()` and by `.await`.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use scheduled_runtime::{Job, JobQuery, Reply, Scheduler, Trigger};

use crate::harness::{self, Figures};

const WITH_TARGET: [&str; 5] = ["add", "pause", "reschedule", "remove", "jobs"];
const BATCH: usize = 50;

pub fn compare() -> Result<()> {
    for (form, ids) in [("wait", "random"), ("await", "random"), ("wait", "recent")] {
        let sides =
            harness::compare(&["100", "1000000"], |size| harness::own_program(&["calls", size, form, ids]))?;
        let calls: Vec<_> = sides[0].figure_names().collect();
        harness::table(&format!("ns by `{form}`, {ids} ids, at this many jobs"), &sides, &calls);
        for call in WITH_TARGET {
            harness::at_most(
                &format!("`{call}`, large over small"),
                sides[1].get(call).median / sides[0].get(call).median,
                3.0,
            );
        }
        println!();
    }
    Ok(())
}

fn job(id: &str, trigger: Trigger) -> Job {
    Job::from_fn(id, trigger, |_| {})
}

struct Timer {
    awaits: bool,
    samples: std::collections::BTreeMap<&'static str, Vec<f64>>,
}

impl Timer {
    async fn time<T>(
        &mut self,
        name: &'static str,
        ids: &[String],
        mut call: impl FnMut(&str) -> Reply<T>,
    ) -> Result<()> {
        let start = Instant::now();
        for id in ids {
            let reply = call(id);
            std::hint::black_box(if self.awaits { reply.await? } else { reply.wait()? });
        }
        self.samples.entry(name).or_default().push(start.elapsed().as_nanos() as f64 / ids.len() as f64);
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn measure(arguments: &[&str]) -> Result<Figures> {
    let [size, form, spread] = *arguments else { bail!("expected a size, a form and a spread of ids") };
    let size: usize = size.parse()?;
    let scheduler = Scheduler::builder().only([""; 0]).start()?;
    let mut random = fastrand::Rng::with_seed(2);
    let later = || Trigger::once_after(Duration::from_secs(fastrand::u64(3600..360_000)));
    let id = |number: usize| format!("job/{number:07}");
    (0..size).try_for_each(|number| scheduler.add(job(&id(number), later())).wait())?;

    let mut timer = Timer { awaits: form == "await", samples: Default::default() };
    let first = if spread == "recent" { size - 100 } else { 0 };
    for _ in 0..400 {
        // Fresh ids for each call, so that none finds its job in the cache for having just been there.
        let mut pick = || {
            let mut numbers = std::collections::HashSet::new();
            while numbers.len() < BATCH {
                numbers.insert(random.usize(first..size));
            }
            numbers.into_iter().map(id).collect::<Vec<_>>()
        };
        let ids = pick();
        timer.time("pause", &ids, |id| scheduler.pause(id)).await?;
        timer.time("resume", &ids, |id| scheduler.resume(id)).await?;
        timer.time("reschedule", &pick(), |id| scheduler.reschedule(id, later())).await?;
        timer.time("replace", &pick(), |id| scheduler.replace(job(id, later()))).await?;
        timer.time("set_data", &pick(), |id| scheduler.set_data(id, &7)).await?;
        timer.time("cancel", &pick(), |id| scheduler.cancel(id)).await?;
        timer.time("job", &pick(), |id| scheduler.job(id)).await?;
        timer.time("history", &pick(), |id| scheduler.history(id, 10)).await?;
        let pages: Vec<_> = pick().into_iter().filter(|after| *after < id(size - 20)).collect();
        timer.time("jobs", &pages, |id| scheduler.jobs(JobQuery::new().after(id).limit(20))).await?;
        let added: Vec<_> = pick().into_iter().map(|id| id + "+").collect();
        timer.time("add", &added, |id| scheduler.add(job(id, later()))).await?;
        let removed = pick();
        timer.time("remove", &removed, |id| scheduler.remove(id)).await?;
        added.iter().try_for_each(|id| scheduler.remove(id).wait())?;
        timer.time("add_all", &removed, |id| scheduler.add_all([job(id, later())])).await?;
    }
    for _ in 0..20 {
        let ids: Vec<_> = (0..BATCH).map(|number| format!("manual/{number}")).collect();
        for (name, slot) in [("run_now", None), ("run_for", Some(scheduled_runtime::jiff::Timestamp::now()))]
        {
            ids.iter().try_for_each(|id| scheduler.replace(job(id, Trigger::on_demand())).wait())?;
            timer
                .time(name, &ids, |id| {
                    slot.map_or_else(|| scheduler.run_now(id), |slot| scheduler.run_for(id, slot))
                })
                .await?;
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(timer
        .samples
        .into_iter()
        .map(|(name, mut samples)| (name.to_owned(), harness::percentile(&mut samples, 50)))
        .collect())
}
