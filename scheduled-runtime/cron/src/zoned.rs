//! From matches on the local clock to instants, across a zone's changes of offset.

use jiff::{Timestamp, tz::TimeZone};

use crate::{
    Firings,
    pattern::{DAY, Pattern},
};

pub(crate) fn next_after(pattern: &Pattern, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let after = floor_second(after);
    // Most firings come before the offset can have changed, and then the zone's changes need no search.
    if !pattern.fixed_time
        && let Some(offset) = offset_at(zone, after)
        && let Some(next) = pattern
            .next_from(after + 1 + offset)
            .map(|local| local - offset)
            .filter(|next| next - after <= 3600)
        && offset_at(zone, next) == Some(offset)
    {
        return Timestamp::from_second(next).ok();
    }
    // A repeated time can lie up to a day after the change that repeats it.
    let mut since = if pattern.fixed_time { after - DAY } else { after }.max(Timestamp::MIN.as_second());
    let mut offset = offset_at(zone, since)?;
    let mut from = after + 1;
    // Local times below this one have been on the clock before.
    let mut unseen = i64::MIN;
    loop {
        let change = next_change(zone, since);
        let (at, new_offset) = change.unwrap_or((i64::MAX, offset));
        if at >= from {
            let local = pattern.next_from((from + offset).max(unseen));
            match local {
                Some(local) if local - offset < at => return Timestamp::from_second(local - offset).ok(),
                Some(local) if pattern.fixed_time && local - new_offset < at => {
                    return Timestamp::from_second(at).ok();
                }
                // Only a clock that is about to go back can still reach a match.
                None if at > from + DAY => return None,
                _ => from = at,
            }
        }
        if pattern.fixed_time {
            unseen = unseen.max(at + offset);
        }
        (since, offset) = (at, new_offset);
    }
}

pub(crate) fn firings_between(
    pattern: &Pattern,
    after: Timestamp,
    until: Timestamp,
    zone: &TimeZone,
) -> Option<Firings> {
    let mut found = Firings { count: 0, last: after };
    while let Some(next) = next_after(pattern, found.last, zone).filter(|next| *next <= until) {
        found = Firings { count: found.count + 1, last: next };
        let at = next.as_second();
        let local = at + offset_at(zone, at)?;
        // The run at a gap's end stands for times that are not its own, so nothing follows from it.
        if pattern.next_from(local) != Some(local) {
            continue;
        }
        let steady_until = next_change(zone, at).map_or(i64::MAX, |(change, _)| change - 1);
        let room = floor_second(until).min(steady_until) - at;
        let time = local.rem_euclid(DAY);
        if let Some(unit) = [DAY, 3600, 60].into_iter().find(|unit| unit - 1 - time % unit <= room) {
            let (count, last) = pattern.rest_of_unit(time as u32, unit);
            found.count += count;
            found.last = Timestamp::from_second(at - time + i64::from(last)).ok()?;
        }
    }
    (found.count > 0).then_some(found)
}

fn floor_second(time: Timestamp) -> i64 {
    time.as_second() - i64::from(time.subsec_nanosecond() < 0)
}

fn offset_at(zone: &TimeZone, second: i64) -> Option<i64> {
    Some(zone.to_offset(Timestamp::from_second(second).ok()?).seconds().into())
}

/// The first change strictly after `second`, and the offset from then on.
fn next_change(zone: &TimeZone, second: i64) -> Option<(i64, i64)> {
    let change = zone.following(Timestamp::from_second(second).ok()?).next()?;
    Some((change.timestamp().as_second(), change.offset().seconds().into()))
}
