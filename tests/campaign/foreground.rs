//! Plays a CI system, which repeats each `run --foreground` until its turn has ended.

use std::sync::atomic::Ordering::SeqCst;

use crate::ledger::{Place, session_number, workspace_of};
use crate::site::Site;
use crate::tally::Fault;
use crate::user::{Receipts, SessionDriver};

/// The workspace of the foreground runs. No other user has it, since a lease binds only one state directory.
const WORKSPACE: u64 = 4;
/// The exit code of a run that has no proof.
const UNPROVED: i32 = 4;

/// Whether `place` is in a foreground run.
pub fn holds(place: &Place) -> bool {
    workspace_of(place.session) == WORKSPACE
}

/// Runs one session after another until the storm is over. An ordinary daemon then sees each to its end.
pub fn work(site: &Site) -> Vec<Receipts> {
    let numbers = (0..).map(|serial| session_number(WORKSPACE, serial));
    let drivers: Vec<_> = numbers.take_while(|_| site.is_stormy()).map(|number| run(site, number)).collect();
    let see_through = |mut driver: SessionDriver| {
        driver.repeat_until_done(SessionDriver::wait_for_end);
        driver.finish()
    };
    drivers.into_iter().map(see_through).collect()
}

/// Repeats one run until its turn has ended. However its client ends, a run must leave no process.
fn run(site: &Site, number: u64) -> SessionDriver<'_> {
    let mut driver = SessionDriver::for_foreground(site, number, site.workspace(WORKSPACE));
    let mut is_unproved = false;
    driver.repeat_until_done(|driver| {
        let parents_struck = site.foreground_parents_struck.load(SeqCst);
        // This returns only when the run's parent and daemon have ended too, since they share the client's stderr.
        let answer = driver.request(true);
        site.tally.count("foreground runs");
        let end = answer.events().into_iter().rfind(|event| event["type"] == "turn_ended");
        let has_ended = end.is_some() && matches!(answer.code, Some(0 | 1));

        // Nobody is left to stop the processes if the parent is killed, or if it gives up on daemons that keep dying.
        is_unproved |= site.foreground_parents_struck.load(SeqCst) != parents_struck;
        is_unproved |= answer.stderr.contains("the daemon keeps dying, and the session's processes may be left");
        if has_ended || !is_unproved {
            driver.check_gone();
        }
        if answer.code == Some(UNPROVED) && !is_unproved {
            site.tally.fault(Fault::NeedlessQuarantine, format!("{} gave no proof: {}", driver.name, answer.stderr));
        }
        if answer.is_ok() && end.is_some_and(|end| end["outcome"] != "finished") {
            site.tally.fault(Fault::FalseResult, format!("{} exited with 0, and its turn did not finish", driver.name));
        }
        has_ended
    });
    driver.note_created();
    driver
}
