//! A crash at each named point. `tests/interop` goes on to every later visit to each.

mod chores;
mod story;

#[test]
fn the_promises_hold_after_a_crash_at_every_point() {
    story::crash_at_every_point(1);
}
