//! What earlier daemons left: records without a proof, and statuses that nobody has journalled.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::{Supervisor, is_of};
use crate::held::{self, Held};
use crate::host::Origin;
use crate::journal::{Attestation, Contents, Damaged, KeptExit, LineageId, Record, RecordName, Writer, WriterId};
use crate::lineage::{Attachment, Lineage};
use crate::process::Process;
use crate::reaper::Target;
use crate::spawn::Io;
use crate::{blocking, locked};

/// A lineage that an earlier daemon started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inherited {
    /// The id to [`adopt`](Supervisor::adopt) it by.
    pub id: LineageId,
    /// The label that it was started with.
    pub label: String,
    /// The kind of its streams, or `None` when it is proved gone already and only its status is left.
    pub io: Option<Io>,
}

/// The files of earlier daemons that this one has yet to deal with.
pub(super) struct Inheritance {
    writer: Arc<Writer>,
    targets: Vec<Target>,
    damaged: Vec<Damaged>,
    markers: Vec<WriterId>,
    receipts: Vec<(WriterId, Vec<KeptExit>)>,
}

impl Inheritance {
    /// Takes charge of the journal's contents, and removes the files that say nothing.
    pub fn take_over(mut contents: Contents, writer: Arc<Writer>) -> Self {
        let journal = &writer.journal;
        let names = contents.records.iter().map(Record::name);
        let names = names.chain(contents.damaged.iter().filter_map(|one| RecordName::parse(&one.file)));
        let needed: Vec<String> = names.map(|name| name.id.socket()).collect();
        let stray = contents.sockets.iter().filter(|socket| !needed.contains(socket));
        for file in contents.litter.iter().chain(stray) {
            journal.remove(file);
        }
        for damaged in contents.damaged.extract_if(.., |one| !one.file.starts_with("lineage-")) {
            journal.set_aside(&damaged.file);
        }

        let target = |record: &Record| Target { vouched: contents.vouches_for(&record.writer), record: record.clone() };
        let targets = contents.records.iter().map(target).collect();
        let Contents { damaged, markers, receipts, .. } = contents;
        let mut inheritance = Self { writer, targets, damaged, markers, receipts };
        inheritance.drop_spent_files();
        inheritance
    }

    pub fn targets(&self, owner: Option<&str>) -> Vec<Target> {
        self.targets.iter().filter(|target| is_of(owner, &target.record)).cloned().collect()
    }

    pub fn damaged(&self, owner: Option<&str>) -> Vec<Damaged> {
        let concerns = |one: &&Damaged| owner.is_none_or(|owner| one.may_belong_to(owner));
        self.damaged.iter().filter(concerns).cloned().collect()
    }

    fn exits(&self) -> impl Iterator<Item = &KeptExit> {
        self.receipts.iter().flat_map(|(_, exits)| exits)
    }

    /// Takes a lineage out of the inheritance. Its file is the caller's to remove or rewrite.
    pub fn release(&mut self, id: LineageId) {
        self.targets.retain(|target| target.record.id != id);
        self.drop_spent_files();
    }

    pub fn set_aside(&mut self, file: &str) {
        self.writer.journal.set_aside(file);
        self.damaged.retain(|one| one.file != file);
        self.drop_spent_files();
    }

    pub fn forget_exits(&mut self, owner: &str) {
        for (writer, exits) in &mut self.receipts {
            if exits.extract_if(.., |exit| exit.owner == owner).count() > 0 {
                // If this fails, the next daemon is offered a status that it already has.
                let _ = self.writer.journal.write(&writer.receipt(), &Attestation::new(exits.clone()));
            }
        }
        self.drop_spent_files();
    }

    /// Removes the markers and receipts that no longer vouch for anything.
    fn drop_spent_files(&mut self) {
        // With no marker of its own, this daemon would leave a journal that looks as if it had never been written.
        if !self.writer.is_marked() {
            return;
        }
        // A damaged record may yet be repaired, and could be any writer's.
        let spent =
            |writer: &WriterId| self.damaged.is_empty() && !self.targets.iter().any(|one| one.record.writer == *writer);
        for writer in self.markers.extract_if(.., |writer| spent(writer)) {
            self.writer.journal.remove(&writer.marker());
        }
        for (writer, _) in self.receipts.extract_if(.., |(writer, exits)| exits.is_empty() && spent(writer)) {
            self.writer.journal.remove(&writer.receipt());
        }
    }

    /// Takes another look at damaged records, which somebody may have repaired or removed.
    pub fn review(&mut self, contents: Contents) {
        let was_damaged = |file: &str| self.damaged.iter().any(|one| one.file == file);
        for record in contents.records.iter().filter(|record| was_damaged(&record.name().to_string())) {
            self.targets.push(Target { record: record.clone(), vouched: false });
        }
        for target in &mut self.targets {
            target.vouched |= contents.vouches_for(&target.record.writer);
        }
        self.damaged = contents.damaged.into_iter().filter(|one| was_damaged(&one.file)).collect();
    }

    /// Whether some record is damaged, or may be incomplete.
    pub fn is_in_doubt(&self) -> bool {
        !self.damaged.is_empty() || self.targets.iter().any(|target| !target.vouched)
    }
}

impl Supervisor {
    /// What earlier daemons left and this one has neither reaped nor adopted, by owner.
    /// A damaged record does not name its owner: ask [`has_lineages`](Self::has_lineages).
    pub fn inherited(&self) -> BTreeMap<String, Vec<Inherited>> {
        self.inherited_where(|_| true)
    }

    /// The part of [`inherited`](Self::inherited) that is `owner`'s.
    pub fn inherited_by(&self, owner: &str) -> Vec<Inherited> {
        self.inherited_where(|candidate| candidate == owner).remove(owner).unwrap_or_default()
    }

    fn inherited_where(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeMap<String, Vec<Inherited>> {
        let inheritance = locked(&self.0.inheritance);
        let mut owners = BTreeMap::<String, Vec<Inherited>>::new();
        let records = inheritance.targets.iter().map(|target| &target.record).filter(|record| is_wanted(&record.owner));
        let records = records.map(|record| {
            (&record.owner, Inherited { id: record.id, label: record.label.clone(), io: Some(record.io) })
        });
        let exits = inheritance.exits().filter(|exit| is_wanted(&exit.owner));
        let exits =
            exits.map(|exit| (&exit.owner, Inherited { id: exit.lineage, label: exit.label.clone(), io: None }));
        for (owner, lineage) in records.chain(exits) {
            let lineages = owners.entry(owner.clone()).or_default();
            if !lineages.iter().any(|known| known.id == lineage.id) {
                lineages.push(lineage);
            }
        }
        owners
    }

    /// Whether [`reap`](Self::reap) has anything to do for `owner`, damaged records included.
    pub fn has_lineages(&self, owner: &str) -> bool {
        self.has_inherited(owner) || !self.0.attachments(Some(owner)).is_empty()
    }

    /// Whether earlier daemons left anything of `owner`'s that is neither reaped nor adopted.
    pub fn has_inherited(&self, owner: &str) -> bool {
        let inheritance = locked(&self.0.inheritance);
        inheritance.targets.iter().any(|target| target.record.owner == owner)
            || inheritance.damaged.iter().any(|one| one.may_belong_to(owner))
            || inheritance.exits().any(|exit| exit.owner == owner)
    }

    /// Whether all that is left of `owner` was started on other machines, and no keeper of it is seen to live. No proof
    /// of that can be had here. This blocks.
    pub fn is_only_on_other_machines(&self, owner: &str) -> bool {
        let inheritance = locked(&self.0.inheritance);
        let mut names: Vec<_> = inheritance.targets(Some(owner)).iter().map(|one| Some(one.record.name())).collect();
        // A machine that lost its power leaves empty records.
        names.extend(inheritance.damaged(Some(owner)).iter().map(|one| RecordName::parse(&one.file)));
        drop(inheritance);

        let is_far = |name: &RecordName| {
            self.0.host.origin_of(&name.boot) == Origin::OtherMachine
                && self.0.writer.journal.keeper_holds_lock(name.id).is_ok_and(|is_held| !is_held)
        };
        !names.is_empty()
            && names.iter().all(|name| name.as_ref().is_some_and(is_far))
            && self.0.attachments(Some(owner)).is_empty()
    }

    /// What became of each of `owner`'s inherited lineages. Nothing is consumed: journal the
    /// results, then [`reap`](Self::reap), and a crash in between loses none of them.
    pub async fn collect(&self, owner: &str) -> Vec<Held> {
        let mut held: Vec<Held> =
            locked(&self.0.inheritance).exits().filter(|exit| exit.owner == owner).map(Held::from).collect();
        let targets = locked(&self.0.inheritance).targets(Some(owner));
        for Target { record, .. } in targets {
            let shared = self.0.clone();
            let answer = blocking(move || {
                held::wake(&shared.host, &record);
                held::ask(&shared.writer.journal, &record, true)
            })
            .await;
            match held.iter_mut().find(|kept| kept.id == answer.id) {
                Some(kept) => kept.output = answer.output,
                None => held.push(answer),
            }
        }
        held
    }

    /// Attaches to an inherited lineage's keeper. Its events begin again with the output that
    /// the keeper holds. After a failure the lineage is still there to be reaped.
    pub async fn adopt(&self, id: LineageId) -> io::Result<Lineage> {
        let supervisor = self.clone();
        let attachment = blocking(move || supervisor.attach_inherited(id)).await?;
        match self.first_status(&attachment).await {
            Some(root) if root.pid().is_some() => Ok(Lineage::new(attachment)),
            Some(_) => Err(io::Error::new(io::ErrorKind::NotFound, "the command was never started")),
            None => Err(keeper_gone()),
        }
    }

    /// Moves a lineage from the inheritance to the attachments. It is in one of them whenever the lock is free.
    fn attach_inherited(&self, id: LineageId) -> io::Result<Arc<Attachment>> {
        let mut inheritance = locked(&self.0.inheritance);
        let target = inheritance.targets.iter().find(|target| target.record.id == id);
        let mut record = target.ok_or_else(keeper_gone)?.record.clone();
        if !self.0.host.shares_pids_with(&record.host) || Process::find(record.keeper)?.is_none() {
            return Err(keeper_gone());
        }

        let stream = self.0.writer.journal.connect(id)?;
        stream.set_nonblocking(true)?;
        let stream = tokio::net::UnixStream::from_std(stream)?;
        let earlier = std::mem::replace(&mut record.writer, self.0.writer.id.clone());
        if !self.0.writer.update(&record) {
            // The file still names the earlier writer, whose marker cannot vouch for what this daemon will see.
            self.0.writer.journal.remove(&earlier.marker());
        }
        inheritance.release(id);
        Ok(Attachment::begin(&self.0, record, stream, None))
    }
}

fn keeper_gone() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the lineage's keeper is gone")
}
