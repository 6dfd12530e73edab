//! The processes that have left the agent's process group, which Unix does not keep together.
//!
//! The agent's own processes stay in our session. One in another session, such as a command in a
//! terminal, is owned by the agent's process that it descends from, and ends when that one does.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    io::{PipeWriter, Write},
    iter::successors,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

use super::platform::IsSpared;

const INTERVAL: Duration = Duration::from_millis(500);
/// A process may start another between a look and the signal, so a kill takes several rounds.
const MAX_ROUNDS: usize = 8;
/// A listing is not taken at one instant, so a chain of parents could be a circle.
const MAX_DEPTH: usize = 256;

/// The name of a variable for one tree. An agent within an agent then bears the marks of both.
pub(super) fn new_mark() -> String {
    format!("ACP_DRIVER_TREE_{:016X}", RandomState::new().hash_one(()))
}

/// Watches until it is dropped.
pub(super) struct Descendants(Arc<Mutex<Watch>>);

impl std::fmt::Debug for Descendants {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Descendants").finish_non_exhaustive()
    }
}

struct Watch {
    is_spared: IsSpared,
    system: System,
    mark: String,
    /// Those whose environment has been searched for the mark.
    searched: HashSet<Id>,
    family: Family,
}

/// A process's id and the second of its start, since an id is used again.
type Id = (Pid, u64);

/// What one look shows of a live process.
#[derive(Clone, Copy, Debug)]
struct Entry {
    id: Id,
    parent: Option<Pid>,
    session: Option<Pid>,
    is_marked: bool,
}

#[derive(Debug)]
struct Family {
    our_session: Option<Pid>,
    members: HashMap<Id, Member>,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    session: Option<Pid>,
    /// `None` for the agent's own processes, and for those that end only with the root.
    owner: Option<Id>,
    /// Whether an earlier look showed it too.
    is_lasting: bool,
}

impl Descendants {
    pub(super) fn watch(mark: &str, watchdog: Arc<PipeWriter>, is_spared: IsSpared) -> Self {
        let our_session = nix::unistd::getsid(None).ok();
        let our_session = our_session.map(|id| Pid::from_u32(id.as_raw().cast_unsigned()));
        let family = Family { our_session, members: HashMap::new() };
        let (system, mark, searched) = (System::new(), mark.to_owned(), HashSet::new());
        let watch = Arc::new(Mutex::new(Watch { is_spared, system, mark, searched, family }));
        let weak = Arc::downgrade(&watch);
        thread::spawn(move || {
            while let Some(watch) = weak.upgrade() {
                lock(&watch).kill(Family::abandoned);
                let line = lock(&watch).for_the_watchdog();
                drop(watch);
                // The write fails only once the watchdog is gone.
                let _ = (&*watchdog).write_all(line.as_bytes());
                thread::sleep(INTERVAL);
            }
        });
        Self(watch)
    }

    /// Kills the agent's own processes too, since they could start more.
    pub(super) fn kill(self) {
        lock(&self.0).kill(|family| family.members.keys().copied().collect());
    }
}

fn lock(watch: &Mutex<Watch>) -> MutexGuard<'_, Watch> {
    watch.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watch {
    fn kill(&mut self, choose: impl Fn(&Family) -> Vec<Id>) {
        let mut killed = HashSet::new();
        for _ in 0..MAX_ROUNDS {
            let entries = self.look();
            self.family.update(&entries);
            let mut chosen = choose(&self.family);
            chosen.retain(|id| killed.insert(*id));
            if chosen.is_empty() {
                return;
            }
            for process in chosen.iter().filter_map(|(pid, _)| self.system.process(*pid)) {
                process.kill();
            }
        }
    }

    /// The line that `watchdog.sh` acts on if we are killed.
    fn for_the_watchdog(&self) -> String {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let ids: String = self.family.members.keys().map(|(pid, _)| format!(" {pid}")).collect();
        format!("{} {now}{ids}\n", self.mark)
    }

    fn look(&mut self) -> HashMap<Pid, Entry> {
        let basics = ProcessRefreshKind::nothing().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, basics);
        let id = |process: &Process| (process.pid(), process.start_time());
        let mut live = Vec::from_iter(self.system.processes().values());
        live.retain(|it| !matches!(it.status(), ProcessStatus::Zombie | ProcessStatus::Dead));
        live.retain(|process| {
            let lineage = successors(Some(*process), |it| self.system.process(it.parent()?));
            !lineage.take(MAX_DEPTH).any(|it| (self.is_spared)(it.pid().as_u32()))
        });

        // Each environment is read once, and is not kept.
        let before = std::mem::replace(&mut self.searched, live.iter().copied().map(id).collect());
        let new = Vec::from_iter(self.searched.difference(&before).map(|(pid, _)| *pid));
        let (mut details, environ) = (System::new(), basics.with_environ(UpdateKind::Always));
        details.refresh_processes_specifics(ProcessesToUpdate::Some(&new), true, environ);
        let variable = format!("{}=1", self.mark);
        let has_mark = |process: &Process| process.environ().iter().any(|it| *it == *variable);

        let entry = |process: &Process| Entry {
            id: id(process),
            parent: process.parent(),
            session: process.session_id(),
            is_marked: details.process(process.pid()).is_some_and(has_mark),
        };
        live.into_iter().map(|process| (process.pid(), entry(process))).collect()
    }
}

impl Family {
    fn update(&mut self, live: &HashMap<Pid, Entry>) {
        let before = std::mem::take(&mut self.members);
        let is_home = |session: Option<Pid>| session == self.our_session;
        let is_live = |id: &Id| live.get(&id.0).is_some_and(|entry| entry.id == *id);
        // A brief helper of the agent's, such as a search, must not pass for a daemon's owner.
        let just_ended =
            before.iter().find(|(id, it)| it.is_lasting && is_home(it.session) && !is_live(id));
        let elsewhere = before.values().filter(|member| !is_home(member.session));
        let by_session: HashMap<_, _> = elsewhere.map(|it| (it.session, it.owner)).collect();
        let is_marked = |entry: &Entry| entry.is_marked || before.contains_key(&entry.id);
        // A command can hand its environment to a program that ran before, such as an editor. What
        // that program starts bears the mark, in a session whose leader does not.
        let is_known = |entry: &Entry| {
            let leader = entry.session.and_then(|id| live.get(&id));
            before.contains_key(&entry.id)
                || entry.is_marked && (is_home(entry.session) || leader.is_none_or(is_marked))
        };

        for entry in live.values() {
            let lineage = successors(Some(entry), |it| live.get(&it.parent?)).take(MAX_DEPTH);
            if !lineage.clone().any(is_known) {
                continue;
            }
            let owner_by = |ancestor: &Entry| match by_session.get(&ancestor.session) {
                Some(owner) => Some(*owner),
                None if is_home(ancestor.session) && is_known(ancestor) => Some(Some(ancestor.id)),
                None => None,
            };
            // With no ancestor left, it is a daemon, or its owner ended before we first saw it.
            let owner = lineage.clone().find_map(owner_by).unwrap_or(just_ended.map(|it| *it.0));
            let owner = owner.filter(|_| !is_home(entry.session));
            let is_lasting = before.contains_key(&entry.id);
            self.members.insert(entry.id, Member { session: entry.session, owner, is_lasting });
        }
    }

    /// Those whose owner has ended.
    fn abandoned(&self) -> Vec<Id> {
        let has_ended = |owner| !self.members.contains_key(&owner);
        let abandoned = self.members.iter().filter(|(_, it)| it.owner.is_some_and(has_ended));
        abandoned.map(|(id, _)| *id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A process's id, parent and session, and whether it bears the mark. Session 5 is ours.
    type Row = (u32, u32, u32, bool);

    const AGENT: [Row; 5] = [
        (5, 1, 5, false),
        (10, 5, 5, true),
        (11, 10, 5, true),
        (12, 10, 5, true),
        (BRIEF, 10, 5, true),
    ];
    /// It starts a look later than the others.
    const BRIEF: u32 = 13;

    /// Who is abandoned after these looks. The last lacks the agent's process `ended`.
    fn abandoned(first: &[Row], ended: u32, last: &[Row]) -> Vec<u32> {
        let our_session = Some(Pid::from_u32(5));
        let mut family = Family { our_session, members: HashMap::new() };
        let entry = |&(id, parent, session, is_marked): &Row| {
            let [id, parent, session] = [id, parent, session].map(Pid::from_u32);
            (id, Entry { id: (id, 0), parent: Some(parent), session: Some(session), is_marked })
        };
        family.update(&AGENT.iter().filter(|it| it.0 != BRIEF).map(entry).collect());
        family.update(&AGENT.iter().chain(first).map(entry).collect());
        assert_eq!(family.abandoned(), []);
        family.update(&AGENT.iter().filter(|it| it.0 != ended).chain(last).map(entry).collect());
        let mut ids = Vec::from_iter(family.abandoned().iter().map(|(id, _)| id.as_u32()));
        ids.sort_unstable();
        ids
    }

    #[test]
    fn a_command_ends_with_the_process_that_started_it_and_with_no_other() {
        let (stranger, neighbour) = ((7, 1, 7, false), (30, 12, 30, true));
        let first = [stranger, neighbour, (20, 11, 20, false)];
        let last = [stranger, neighbour, (21, 1, 20, true), (22, 21, 22, false)];
        assert_eq!(abandoned(&first, 11, &last), [21, 22]);
    }

    #[test]
    fn what_another_program_starts_with_a_borrowed_environment_is_left_alone() {
        let editor = (7, 1, 7, false);
        assert_eq!(abandoned(&[editor], 11, &[editor, (8, 7, 7, true), (9, 8, 7, true)]), [0; 0]);
    }

    #[test]
    fn a_command_that_was_never_seen_with_its_owner_ends_and_an_older_daemon_stays() {
        let daemon = (41, 1, 40, true);
        assert_eq!(abandoned(&[daemon], 11, &[daemon, (20, 1, 20, true), (7, 1, 7, false)]), [20]);
        assert_eq!(abandoned(&[], BRIEF, &[daemon]), [0; 0]);
    }
}
