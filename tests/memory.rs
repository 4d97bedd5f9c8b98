//! Memory stays flat. This is its own program, since it counts every allocation in the process.

use std::time::Duration;

use scheduled_runtime::{Job, Scheduler, Trigger, jiff::Timestamp};

#[global_allocator]
static ALLOCATOR: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, usize::MAX);

/// Ten rounds, of which the first two fill whatever is bounded.
fn assert_flat(mut round: impl FnMut(u32)) {
    (0..2).for_each(&mut round);
    let warm = ALLOCATOR.allocated();
    (2..10).for_each(&mut round);
    let grown = ALLOCATOR.allocated().saturating_sub(warm);
    assert!(grown < 32 * 1024, "memory grew by {grown} bytes");
}

#[test]
fn memory_is_flat_over_a_million_firings_and_a_million_edits() {
    let second = Duration::from_secs(1);
    let mut simulation = Scheduler::builder().simulate(Timestamp::UNIX_EPOCH).unwrap();
    let scheduler = simulation.scheduler().clone();
    let tick = |number: u32| {
        Job::from_fn(number.to_string(), Trigger::fixed_rate(second).initial_delay(second), |_| {})
    };
    scheduler.add_all((0..100).map(tick)).wait().unwrap();
    assert_flat(|_| assert_eq!(simulation.advance(1000 * second).len(), 100_000));

    assert_flat(|round| {
        for number in 0..100_000 {
            let id = format!("a reservation with a long id/{round}/{number}");
            scheduler
                .add(Job::from_fn(&id, Trigger::once_after(second * (1 + number)), |_| {}).data(&number))
                .wait()
                .unwrap();
            scheduler.reschedule(&id, Trigger::fixed_rate(second * (2 + number))).wait().unwrap();
            scheduler.remove(&id).wait().unwrap();
        }
    });
}
