//! A crash at every visit to every named point, which is too slow for the default suite.

#[path = "../e2e/crash_points/story.rs"]
mod story;

#[test]
fn the_promises_hold_after_a_crash_at_every_visit_to_every_point() {
    story::crash_at_every_point(u32::MAX);
}
