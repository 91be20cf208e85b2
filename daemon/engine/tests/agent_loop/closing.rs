//! What the model hears before its answer stands, and what the user hears with it.

use grinta_engine::Outcome;
use grinta_engine::event::TurnEnd;
use grinta_engine::task::{Check, CheckedFiles, CommandRun, TaskNews, Verdict};

use super::*;

fn start_job(rig: &mut Rig, command: &str, result: CallResult) -> CallId {
    rig.propose(&[("shell", json!({"command": command}))]);
    let job = rig.running[0];
    rig.input(Input::JobStarted { job, command: command.into() });
    assert!(rig.finish(result));
    job
}

#[track_caller]
fn finish(rig: &mut Rig) -> TurnEnd {
    rig.say("Done.");
    assert_eq!(rig.session.outcome(), Outcome::Finished);
    rig.session.summary().last_turn.unwrap()
}

#[test]
fn the_model_hears_once_of_a_job_that_failed_unread() {
    let mut rig = Rig::new();
    let job = start_job(&mut rig, "./deploy", ok("Started."));
    rig.input(Input::JobEnded { job, exit_code: Some(2) });
    rig.say("Deployed.");
    rig.restart();
    assert!(rig.last_text().contains("Job 1 (./deploy) failed with exit code 2"));
    assert_eq!(finish(&mut rig).answer, "Done.");
}

#[test]
fn it_hears_nothing_of_a_job_whose_end_it_knows_or_that_went_well() {
    let mut rig = Rig::new();
    let read = start_job(&mut rig, "a", ok("Started."));
    let succeeded = start_job(&mut rig, "b", ok("Started."));
    let left_behind = start_job(&mut rig, "c", failed("It left processes running."));
    start_job(&mut rig, "outlives the turn", ok("Started."));
    for (job, code) in [(read, 1), (succeeded, 0), (left_behind, 1)] {
        rig.input(Input::JobEnded { job, exit_code: Some(code) });
    }
    assert!(rig.call("job", json!({"action": "read", "id": read}), ok("It has ended.")));
    finish(&mut rig);
}

#[test]
fn it_hears_once_of_a_job_that_is_about_to_be_stopped_but_not_at_a_limit() {
    let mut rig = Rig::with(|spec| spec.keep_alive = false);
    start_job(&mut rig, "./server", ok("Started."));
    rig.say("It is serving.");
    assert!(rig.last_text().contains("Job 1 (./server) is still running, and will be stopped"));
    finish(&mut rig);

    let mut rig = Rig::with(|spec| {
        spec.keep_alive = false;
        spec.limits.max_steps = Some(2);
    });
    start_job(&mut rig, "./server", ok("Started."));
    finish(&mut rig);
}

#[test]
fn an_answer_straight_after_a_failed_call_is_marked() {
    let mut rig = Rig::new();
    rig.propose(&[("shell", json!({"command": "git push"})), ("read_file", json!({"path": "a"}))]);
    assert!(rig.finish(failed("rejected")) && rig.finish(ok("text")));
    rig.propose(&[("plan", json!({"steps": []}))]);
    rig.changed = true;
    let end = finish(&mut rig);
    assert_eq!(end.failed_call.as_deref(), Some("shell git push"));
    assert_eq!(end.files_changed, Some(1));

    rig.send("Again.");
    assert!(rig.shell("git push", failed("rejected")) && rig.shell("git push -u origin fix", ok("")));
    assert_eq!(finish(&mut rig).failed_call, None);
}

#[test]
fn an_answer_stands_if_the_model_cannot_be_reminded_and_the_user_is_told() {
    let mut rig = Rig::with(|spec| spec.keep_alive = false);
    start_job(&mut rig, "./server", ok("Started."));
    rig.say("It is serving.");
    rig.fail(ModelFailure::new(FailureClass::Final, "the recording ends"));
    assert_eq!(rig.session.outcome(), Outcome::Finished);
    assert_eq!(rig.session.summary().last_turn.unwrap().answer, "It is serving.");
    assert!(rig.notices("jobs")[0].contains("has not heard of jobs"));
}

#[test]
fn an_answer_that_stands_without_its_reminder_is_checked_like_any_other() {
    for (verdict, outcome) in [(Verdict::Passed, Outcome::Finished), (Verdict::Failed, Outcome::Failed)] {
        let mut rig = Rig::with(|spec| {
            spec.keep_alive = false;
            spec.check = Some(Check { command: "make test".to_owned(), attempts: 3, timeout_ms: 60_000 });
        });
        let refusal = || ModelFailure::new(FailureClass::Final, "out of credit");
        start_job(&mut rig, "./server", ok("Started."));
        rig.say("It is serving.");
        rig.fail(refusal());
        assert!(rig.session.is_checking());

        let run = CommandRun { verdict, exit_code: Some(0), out_of_memory: false, output: "".into(), duration_ms: 1 };
        rig.input(Input::Task(TaskNews::Checked(run, CheckedFiles::default())));
        if verdict == Verdict::Failed {
            rig.fail(refusal());
            assert_eq!(rig.error(), "out of credit");
        }
        assert_eq!(rig.session.outcome(), outcome);
    }
}
