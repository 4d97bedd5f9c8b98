//! What a new schedule keeps of the triggers that it replaces.

use super::{Key, Value};

/// The keys that the old triggers share and that still apply beside those `given`. A zone or a
/// dialect need be shared only by the cron triggers. `pair` shows an old key, whatever holds it.
pub fn carried_over<'a, T>(
    old: &'a [Vec<T>],
    pair: impl Fn(&T) -> (Key, &Value),
    given: &[(Key, Option<&Value>)],
) -> Result<Vec<&'a T>, String> {
    let value_of = |trigger: &'a [T], key| trigger.iter().find(|item| pair(item).0.canonical() == key);
    let timing = given.iter().find_map(|&(key, value)| Some((key, value.filter(|_| key.is_timing())?)));
    let has_cron = old.iter().any(|trigger| value_of(trigger, Key::Cron).is_some());
    let mut kept = Vec::new();
    for &key in Key::ALL.iter().filter(|key| given.iter().all(|(other, _)| other.canonical() != **key)) {
        let is_of_cron = has_cron && matches!(key, Key::Zone | Key::Dialect);
        let concerned = || old.iter().filter(|trigger| !is_of_cron || value_of(trigger, Key::Cron).is_some());
        let Some(item) = concerned().find_map(|trigger| value_of(trigger, key)) else { continue };
        if timing.is_some_and(|(timing, schedule)| !outlives(key, pair(item).1, timing, schedule)) {
            continue;
        }
        if concerned().all(|trigger| value_of(trigger, key).is_some_and(|other| pair(other) == pair(item))) {
            kept.push(item);
        } else if key == Key::Zone {
            return Err(
                "the job's cron triggers are in different zones; give the new one a `zone`".to_owned()
            );
        }
    }
    Ok(kept)
}

/// Whether a key of an old trigger still applies under a new `timing`, whose value is `schedule`.
fn outlives(key: Key, value: &Value, timing: Key, schedule: &Value) -> bool {
    match key {
        _ if key.is_timing() => false,
        Key::Zone => timing == Key::Cron,
        // Only six fields leave the dialect open.
        Key::Dialect => {
            let has_six_fields = schedule.text().is_ok_and(|cron| cron.split_whitespace().count() == 6);
            timing == Key::Cron
                && has_six_fields
                && !value.text().is_ok_and(|name| name.eq_ignore_ascii_case("unix"))
        }
        _ => timing != Key::OnDemand,
    }
}
