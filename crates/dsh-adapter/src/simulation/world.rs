//! The dice, the clock, and all that outlives a sidecar. Each thread has one world at a time.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;
use std::hash::{DefaultHasher, Hash};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use testkit::Shape;
use testkit::sim::ModelCall;
use tokio::time::Instant;

use super::chat::Chat;
use super::mishap::Mishap;
use super::sessions::Sessions;

thread_local!(pub(super) static WORLD: RefCell<Option<World>> = const { RefCell::new(None) });

pub(super) struct World {
    pub(super) rng: fastrand::Rng,
    /// Leaving some mishaps out of each run lets the others go deeper.
    enabled: u128,
    /// Each chance of a mishap counts this down. At zero, they cease.
    chances: u32,
    pub(super) happened: BTreeSet<Mishap>,
    /// How many of them were not harmless.
    pub(super) disturbances: u32,
    last_number: u64,
    pub(super) began: Option<Instant>,
    pub(super) slept: Duration,
    is_traced: bool,
    pub(super) digest: DefaultHasher,

    pub(super) shape: Shape,
    pub(super) sessions_per_process: usize,
    pub(super) prompt_bytes: usize,
    /// The longest that a session takes to open.
    pub(super) opening_ms: u64,
    pub(super) chats: Vec<Chat>,
    pub(super) agents: super::agent::Agents,
    /// Until when the chats go on calling tools, in a crowd.
    pub(super) busy_until: Duration,
    pub(super) words: BTreeMap<u64, Word>,
    /// A closing marker that the server has seen, for a later text to imitate.
    pub(super) seen_marker: String,

    pub(super) files: BTreeMap<PathBuf, Vec<u8>>,
    pub(super) locked: BTreeSet<PathBuf>,
    pub(super) full_since: Option<Duration>,
    pub(super) has_descriptors: bool,
    pub(super) is_installed: bool,
    pub(super) is_downloading: bool,
    pub(super) is_in_blocking_job: bool,
    /// The sidecar has crashed, so what is left of it has no effect.
    pub(super) is_frozen: bool,
    /// How many sessions each live process has.
    pub(super) processes: BTreeMap<u64, usize>,
    pub(super) sessions: Sessions,
    /// The images that each chat has sent, and how often Google has refused one.
    pub(super) images: BTreeMap<usize, (BTreeSet<String>, usize)>,
}

/// A word or a call of the model.
pub(super) struct Word {
    /// All that the model knew when it made it, unless that is older than the request it answers.
    pub(super) knew: Option<Rc<ModelCall>>,
    /// The number of the response's first word.
    pub(super) response: u64,
    /// The engine may die before it has saved such a word.
    pub(super) follows_a_call: bool,
    /// The engine drops such a word, and only a Stop that comes first lets DSH keep it.
    pub(super) is_broken_off: bool,
    pub(super) is_sent: bool,
    pub(super) has_reached_host: bool,
}

pub(super) fn world<R>(act: impl FnOnce(&mut World) -> R) -> R {
    WORLD.with_borrow_mut(|world| act(world.as_mut().expect("a run is under way")))
}

/// Whether `mishap` happens now. The caller must then make it so.
pub(super) fn happens(mishap: Mishap, one_in: u32) -> bool {
    world(|world| world.happens(mishap, one_in))
}

/// Waits up to this long while the machine is awake, with short waits as likely as long ones.
pub(super) async fn within(max_millis: u64) {
    let wait = world(|world| {
        let scale = max_millis >> world.rng.u32(..=max_millis.max(1).ilog2().min(6));
        Duration::from_millis(world.rng.u64(..=scale))
    });
    pass(wait).await;
}

pub(super) async fn pass(time: Duration) {
    let due = awake() + time;
    while let Some(left) = due.checked_sub(awake()).filter(|left| !left.is_zero()) {
        tokio::time::sleep(left).await;
    }
}

pub(super) fn awake() -> Duration {
    world(|world| world.awake())
}

impl World {
    pub(super) fn new(seed: u64, is_traced: bool) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let harmless = Mishap::ALL.iter().filter(|it| it.is_harmless()).map(|it| 1 << *it as u32);
        let enabled = match rng.u8(..10) {
            0 => harmless.sum(),
            1..4 => rng.u128(..) & rng.u128(..),
            4..8 => rng.u128(..),
            _ => rng.u128(..) | rng.u128(..),
        };
        Self {
            enabled,
            chances: rng.u32(40..300),
            happened: BTreeSet::new(),
            disturbances: 0,
            last_number: 0,
            began: None,
            slept: Duration::ZERO,
            is_traced,
            digest: DefaultHasher::new(),
            shape: rng.choice(Shape::ALL).unwrap(),
            sessions_per_process: rng.choice([1, 2, 8, 8]).unwrap(),
            prompt_bytes: rng.choice([3_000, 8_000, 180_000]).unwrap(),
            opening_ms: rng.choice([300, 8_000, super::process::SLOW_OPENING_MS]).unwrap(),
            chats: Vec::new(),
            agents: Default::default(),
            busy_until: Duration::ZERO,
            words: BTreeMap::new(),
            seen_marker: String::new(),
            files: BTreeMap::new(),
            locked: BTreeSet::new(),
            full_since: None,
            has_descriptors: true,
            is_installed: true,
            is_downloading: false,
            is_in_blocking_job: false,
            is_frozen: false,
            processes: BTreeMap::new(),
            sessions: Sessions::default(),
            images: BTreeMap::new(),
            rng,
        }
    }

    /// How long this sidecar has run while the machine was awake.
    pub(super) fn awake(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |began| began.elapsed().saturating_sub(self.slept))
    }

    pub(super) fn is_calm(&self) -> bool {
        self.chances == 0
    }

    /// A message to the agent looks at many files, and each look uses up a chance.
    pub(super) fn make_room_for_agents(&mut self) {
        self.chances *= 6;
        self.chats.truncate(1);
    }

    pub(super) fn keep_only(&mut self, mishaps: &[Mishap]) {
        self.chances = 1_000;
        self.enabled = mishaps.iter().map(|mishap| 1 << *mishap as u32).sum();
    }

    pub(super) fn happens(&mut self, mishap: Mishap, one_in: u32) -> bool {
        self.chances = self.chances.saturating_sub(1);
        let is_enabled = self.enabled >> mishap as u32 & 1 == 1 && !self.is_calm();
        let happens = is_enabled && self.rng.u32(..one_in) == 0;
        if happens {
            self.saw(mishap);
        }
        happens
    }

    pub(super) fn saw(&mut self, mishap: Mishap) {
        self.trace(format_args!("* {mishap:?}"));
        self.happened.insert(mishap);
        self.disturbances += u32::from(!mishap.is_harmless());
    }

    pub(super) fn has_seen(&self, any_of: &[Mishap]) -> bool {
        any_of.iter().any(|mishap| self.happened.contains(mishap))
    }

    pub(super) fn fresh_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// All that is traced makes up the run's digest.
    pub(super) fn trace(&mut self, line: Arguments<'_>) {
        let (time, line) = (self.awake(), line.to_string());
        (time, &line).hash(&mut self.digest);
        if self.is_traced {
            println!("{:10.3}  {:.260}", time.as_secs_f64(), line.replace("....", ""));
        }
    }
}
