//! Warns of skipped slots without flooding the log. Listeners and counts get every one.

use std::{
    collections::HashSet,
    sync::Mutex,
    time::{Duration, Instant},
};

use scheduled_cron::keys::quoted;

use crate::{Skip, SkipReason, log::say, system};

/// A job is named once for each reason in this time.
const WINDOW: Duration = Duration::from_secs(600);
/// And no more added jobs than this, since a busy pool can make thousands skip at once. Declared
/// jobs are few, and always named.
const MOST_ADDED: usize = 100;

#[derive(Default)]
pub(super) struct SkipLog(Mutex<Option<Window>>);

struct Window {
    began: Instant,
    named: HashSet<(String, &'static str)>,
    added: usize,
}

enum Verdict {
    Name,
    NameAsLast,
    PassOver,
}

impl SkipLog {
    pub fn note(&self, skip: &Skip, handler: Option<&str>) {
        let Skip { job_id, scheduled_at, count, reason } = skip;
        let why = match reason {
            SkipReason::Misfired => {
                "missed for a busy thread, a suspend, a clock step or downtime; `misfire = \"run_all\"` keeps every slot"
            }
            SkipReason::Overlap => {
                "its previous run was still going; `misfire = \"run_all\"` makes slots wait, and `async` lets runs overlap"
            }
            SkipReason::ConcurrencyLimit => "it was at `max_concurrent`",
            SkipReason::Vetoed => "a listener vetoed the run",
            SkipReason::Paused => "it was paused",
            SkipReason::RetriesEnded => {
                "the next slot came before the retry; `misfire = \"run_all\"` keeps retrying"
            }
            SkipReason::Withdrawn => "an edit or a shutdown came before the attempt began",
        };
        let slots = || {
            if *count == 1 {
                format!("the slot {scheduled_at}")
            } else {
                format!("{count} slots from {scheduled_at}")
            }
        };

        let line = || format!("job {} gave up {}: {why}", quoted(job_id), slots());
        match self.judge(skip, handler == Some(job_id)) {
            Verdict::Name => say!(WARN, job = job_id, "{}", line()),
            Verdict::NameAsLast => say!(
                WARN,
                job = job_id,
                "{}. That makes {MOST_ADDED} added jobs; for ten minutes others' skips are only counted",
                line()
            ),
            Verdict::PassOver => tracing::debug!(target: "scheduled", job = ?job_id, "{}", line()),
        }
    }

    fn judge(&self, skip: &Skip, is_declared: bool) -> Verdict {
        let mut window = system::lock(&self.0);
        window.take_if(|window| window.began.elapsed() >= WINDOW);
        let window =
            window.get_or_insert_with(|| Window { began: Instant::now(), named: HashSet::new(), added: 0 });
        let may_be_named =
            SkipReason::UNWANTED.contains(&skip.reason) && (is_declared || window.added < MOST_ADDED);
        if !may_be_named || !window.named.insert((skip.job_id.clone(), skip.reason.as_str())) {
            return Verdict::PassOver;
        }
        window.added += usize::from(!is_declared);
        if !is_declared && window.added == MOST_ADDED { Verdict::NameAsLast } else { Verdict::Name }
    }
}
