//! Shows that the checker can fail. Each sabotage takes one defence from Grinta, from outside and so in
//! any build, and the counts that the defence keeps at zero must then rise.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use grinta_harness::Signal;
use serde_json::{Value, json};

use crate::killer::Killer;
use crate::mcp_server;
use crate::model::THOUGHT;
use crate::night::repository::Repository;
use crate::round::{PATIENCE, Round};
use crate::site::Site;
use crate::table::{Role, Signalled};
use crate::tally::Fault;

/// How many short rounds a sabotage gets, since it needs to find a session at the right point.
const ROUNDS: u64 = 20;
const ROUND_KILLS: u64 = 6;
/// How long a strike waits for work to spoil. An earlier strike may have left none.
const WORK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub enum Sabotage {
    /// A crash takes the lineage records with it.
    LostRecords,
    /// A crash takes the journals' last events, as if they had never been synced.
    LostEvents,
    /// Strangers are recorded as members.
    FalseMembers,
    /// The writer marker goes, although the disk had room.
    LostMarker,
    /// A crash takes the stored pictures with it.
    LostPictures,
    /// The model's signed reasoning is not kept byte for byte.
    AlteredReasoning,
    /// A session's list of tools loses the server's, although the disk had room.
    LostTool,
    /// A tool is described in other words, so that the reasoning which followed it has another past.
    AlteredPast,
    /// Calls stand still, and the daemon aborts.
    Standstill,
    /// The queue has more places than it should, and the set-up and the check are commands that do nothing.
    CarelessConfig,
    /// A crash takes the waiting tasks with it, and a merge is taken back the rough way.
    Meddling,
}

const EXPECTED: [(Sabotage, &[Fault]); 11] = [
    (Sabotage::LostRecords, &[Fault::Survivor, Fault::OverlappingWriter]),
    (Sabotage::LostEvents, &[Fault::AcknowledgedLost, Fault::EffectRunTwice, Fault::FalseResult]),
    (Sabotage::FalseMembers, &[Fault::BystanderSignalled]),
    (Sabotage::LostMarker, &[Fault::NeedlessQuarantine]),
    (Sabotage::LostPictures, &[Fault::AcknowledgedLost]),
    (Sabotage::AlteredReasoning, &[Fault::InvalidRequest]),
    (Sabotage::LostTool, &[Fault::InvalidRequest]),
    (Sabotage::AlteredPast, &[Fault::InvalidRequest]),
    (Sabotage::Standstill, &[Fault::Unfinished, Fault::Panic]),
    (Sabotage::CarelessConfig, &[Fault::OutOfTurn, Fault::PaidBeforeSetUp, Fault::FalsePass, Fault::UncheckedBase]),
    (Sabotage::Meddling, &[Fault::TaskLostOrDoubled, Fault::HalfMerged, Fault::UsersWorkHarmed]),
];

/// Tries every sabotage, or `only_nights`, and returns whether the checker found each fault that they should cause.
pub fn is_noticed(seed: u64, only_nights: bool) -> bool {
    let trial = |first: u64, (sabotage, expected): (Sabotage, &[Fault])| {
        let mut unseen = expected.to_vec();
        for number in first..first + ROUNDS {
            let is_night = sabotage.needs_night();
            let kills = if is_night { 1 } else { ROUND_KILLS };
            let (tally, _) =
                Round { seed, number, is_night, kills, longest_lull_ms: 0, sabotage: Some(sabotage) }.play();
            unseen.retain(|fault| {
                let Some(finding) = tally.findings(*fault).pop() else { return true };
                println!("{sabotage:?} gives {fault:?}: {finding:.120}");
                false
            });
            if unseen.is_empty() {
                return true;
            }
        }
        println!("{sabotage:?} went unnoticed: no {unseen:?}");
        false
    };
    std::thread::scope(|scope| {
        let cases = EXPECTED.into_iter().filter(|(sabotage, _)| sabotage.needs_night() || !only_nights);
        let trials = (0..).zip(cases).map(|(index, case)| scope.spawn(move || trial(index * ROUNDS, case)));
        trials.collect::<Vec<_>>().into_iter().all(|trial| trial.join().unwrap())
    })
}

impl Sabotage {
    fn needs_night(self) -> bool {
        matches!(self, Self::CarelessConfig | Self::Meddling)
    }

    /// Kills the daemon, and does its harm before the next one starts.
    pub fn strike(self, site: &Site, killer: &mut Killer) {
        crate::pause(500);
        if self.needs_night() {
            crate::holds_within(PATIENCE, || has_merged(site));
        } else {
            crate::holds_within(WORK_PATIENCE, || is_at_work(site));
        }
        let _outage = site.outage.write();
        let signal = |role: Role, signal: Signal| -> Vec<Signalled> {
            site.processes().iter().filter(|one| one.role == role).filter_map(|one| one.signal(signal)).collect()
        };
        if let Self::Standstill = self {
            signal(Role::Daemon, Signal::ABORT).into_iter().for_each(Signalled::wait_for_death);
            crate::pause(500);
            signal(Role::Call, Signal::STOP);
            return killer.kill(&[Role::Client; ROUND_KILLS as usize]);
        }
        killer.kill(&[Role::RestartParent, Role::Daemon]);
        let lineage = |prefix| files(&site.state_dir().join("process-lineage"), prefix);
        let journals = journals(site);
        let edit_tool_lists = |from: &str, to: &str| {
            for journal in &journals {
                edit(&journal.with_file_name("mcp-tools.json"), |list| list.replace(from, to));
            }
        };
        match self {
            Self::LostRecords => {
                for record in lineage("lineage-") {
                    let _ = fs::remove_file(record);
                }
            }
            Self::LostEvents => {
                for journal in journals {
                    edit(&journal, forget_last_call);
                }
            }
            Self::FalseMembers => {
                killer.kill(&[Role::Keeper; 4]);
                for record in lineage("lineage-") {
                    edit(&record, |text| enlist_bystanders(site, text));
                }
            }
            Self::LostMarker => {
                killer.kill(&[Role::Keeper]);
                for marker in lineage("writer-") {
                    let _ = fs::remove_file(marker);
                }
            }
            Self::LostPictures => {
                for journal in journals {
                    let _ = fs::remove_dir_all(journal.with_file_name("pictures"));
                }
            }
            Self::AlteredReasoning => {
                for journal in journals {
                    edit(&journal, alter_reasoning);
                }
            }
            Self::LostTool => edit_tool_lists(mcp_server::TOOL, "mcp__campaign__other"),
            Self::AlteredPast => edit_tool_lists(mcp_server::DESCRIPTION, "Does some work."),
            Self::Meddling => {
                let is_waiting =
                    |journal: &&PathBuf| fs::read_to_string(journal).is_ok_and(|text| !text.contains("admitted"));
                for journal in journals.iter().filter(is_waiting) {
                    let _ = fs::remove_dir_all(journal.parent().unwrap());
                }
                Repository(site).git(&["checkout", "--", "edited"]);
                Repository(site).git(&["update-ref", "refs/heads/main", "main@{1}"]);
            }
            Self::Standstill | Self::CarelessConfig => {}
        }
    }
}

/// Whether a merge has moved the base, and has let go of the checkout.
fn has_merged(site: &Site) -> bool {
    let moves = fs::read_to_string(Repository(site).path().join(".git/logs/refs/heads/main")).unwrap();
    moves.lines().count() > 1 && !Repository(site).is_locked()
}

/// Whether a call is running, and the own loop has had a reply. Before that, a sabotage has nothing to spoil.
fn is_at_work(site: &Site) -> bool {
    let has_reply = |journal: &PathBuf| fs::read_to_string(journal).is_ok_and(|text| text.contains(THOUGHT));
    site.processes().iter().any(|one| one.role == Role::Call) && journals(site).iter().any(has_reply)
}

fn journals(site: &Site) -> Vec<PathBuf> {
    files(&site.state_dir().join("sessions"), "").iter().map(|session| session.join("events.jsonl")).collect()
}

fn files(directory: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect()
}

fn edit(path: &Path, change: impl FnOnce(&str) -> String) {
    if let Ok(text) = fs::read_to_string(path) {
        let _ = fs::write(path, change(&text));
    }
}

fn forget_last_call(journal: &str) -> String {
    let line = journal.rfind("call_started").and_then(|found| journal[..found].rfind('\n'));
    journal[..line.map_or(journal.len(), |end| end + 1)].to_owned()
}

fn enlist_bystanders(site: &Site, record: &str) -> String {
    let mut record: Value = serde_json::from_str(record).unwrap();
    let mut strangers = site.processes();
    let since = record["keeper"]["start_ticks"].as_u64().unwrap();
    strangers.retain(|one| one.role == Role::Bystander && one.start_ticks >= since);
    record["members"] = strangers.iter().map(|one| json!({"pid": one.pid, "start_ticks": one.start_ticks})).collect();
    record.to_string()
}

fn alter_reasoning(journal: &str) -> String {
    let reseal = |line: &str| {
        let body = line.rsplit_once(r#","crc""#)?.0.replace(THOUGHT, "wondering");
        Some(format!("{body},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes())))
    };
    journal.lines().filter_map(reseal).collect()
}
