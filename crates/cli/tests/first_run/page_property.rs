//! After any sequence of sign-ins, sign-outs, changes of account, spent quotas and saves, the page
//! shows what a fresh start would, and that is what the test knows to be so.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use testkit::sidecar::Sidecar;

use crate::machine::*;
use crate::page::*;

const SEEDS: u64 = 4;
const STEPS: usize = 40;
const MODELS: [&str; 2] = [GEMINI, CLAUDE];
const KEY: &str = "gemini-api-key";
/// Each method, with its project or its key.
const CHOICES: [Choice; 5] = [
    ("oauth-personal", ""),
    ("oauth-business", "one"),
    ("oauth-business", "two"),
    (KEY, "one"),
    (KEY, "two"),
];
/// These are about this process, which a fresh start has not seen. The last two are judged by name.
const OF_THE_PROCESS: [&str; 5] = ["isRunning", "isBusy", "serverVersion", "jobs", "panels"];

type Choice = (&'static str, &'static str);
/// With the number of sign-outs before its sign-in.
type Account = (Choice, u32);

#[derive(Clone, Copy, Debug)]
enum Step {
    SignIn(Place),
    SignOut(Place),
    Choose(Choice),
    Answer { group: usize },
    Spend { group: usize },
    RefillAndRefresh,
    Doctor,
    SaveTimeout(u32),
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Settings,
    StartPage,
    Terminal,
}

struct Run {
    machine: Machine,
    plugin: Sidecar,
    row: Value,
    choice: Choice,
    sign_outs: u32,
    signed_in: BTreeSet<&'static str>,
    /// What is left of each group, for each account that has been used. No two have the same.
    quotas: BTreeMap<Account, [u8; 2]>,
    full_quotas: BTreeMap<Account, u8>,
    /// Whose refusal was the last turn of each group's conversation.
    refused: [Option<Account>; 2],
    /// All that `doctor` saw when it last ran.
    examined: Option<(Account, bool, Value)>,
}

#[test]
fn the_page_shows_what_a_fresh_start_would_and_that_is_true() {
    for seed in 0..SEEDS {
        let (mut rng, mut run) = (fastrand::Rng::with_seed(seed), Run::new());
        for _ in 0..STEPS {
            let step = run.pick(&mut rng);
            println!("seed {seed}: {step:?}");
            run.take(step);
            run.judge();
        }
    }
}

impl Run {
    fn new() -> Self {
        let machine = Machine::new(two_groups());
        // A fresh start must only look.
        let row = json!({"warmStart": false, "openBrowser": false});
        Self {
            plugin: machine.plugin_with(row.clone()),
            machine,
            row,
            choice: CHOICES[0],
            sign_outs: 0,
            signed_in: BTreeSet::new(),
            quotas: BTreeMap::new(),
            full_quotas: BTreeMap::new(),
            refused: [None; 2],
            examined: None,
        }
    }

    fn has_key(&self) -> bool {
        self.choice.0 == KEY
    }

    fn is_signed_in(&self) -> bool {
        self.signed_in.contains(self.choice.0)
    }

    fn account(&self) -> Account {
        (self.choice, if self.has_key() { 0 } else { self.sign_outs })
    }

    fn pick(&self, rng: &mut fastrand::Rng) -> Step {
        let place = rng.choice([Place::Settings, Place::StartPage, Place::Terminal]).unwrap();
        match rng.u8(..16) {
            0..4 => Step::Choose(rng.choice(CHOICES).unwrap()),
            4 => Step::SignOut(place),
            5 => Step::SaveTimeout(rng.u32(500_000..500_002)),
            _ if !self.has_key() && !self.is_signed_in() => Step::SignIn(place),
            6 => Step::Doctor,
            7 if !self.has_key() => Step::RefillAndRefresh,
            7..12 => Step::Spend { group: rng.usize(..2) },
            _ => Step::Answer { group: rng.usize(..2) },
        }
    }

    fn take(&mut self, step: Step) {
        let (plugin, account) = (&self.plugin, self.account());
        match step {
            Step::SignIn(place) => {
                self.sign_in(place);
                self.signed_in.insert(self.choice.0);
            }
            Step::SignOut(place) => {
                self.sign_out(place);
                (self.sign_outs, self.signed_in) = (self.sign_outs + 1, BTreeSet::new());
            }
            Step::Choose(choice @ (auth, name)) => {
                let own = match auth {
                    KEY => json!({"auth": auth, "apiKey": name}),
                    "oauth-personal" => json!({"auth": auth, "personalAsProvider": true}),
                    _ => json!({"auth": auth, "gcpProject": name, "gcpLocation": "global"}),
                };
                save(plugin, own);
                self.choice = choice;
            }
            Step::Answer { group } => {
                self.set_quota(|quota, full| quota[group] = full);
                send(&self.plugin, MODELS[group], MODELS[group], "Hello").said();
                self.refused[group] = None;
            }
            Step::Spend { group } => {
                self.set_quota(|quota, _| quota[group] = 0);
                send(&self.plugin, MODELS[group], MODELS[group], "Spend").failure();
                self.refused[group] = Some(account);
            }
            Step::RefillAndRefresh => {
                // With nothing known yet, the next turn asks again, which no figure would show.
                self.take(Step::Answer { group: 0 });
                self.judge();
                self.set_quota(|quota, full| *quota = [full; 2]);
                self.plugin.command("usage").unwrap();
            }
            Step::Doctor => {
                plugin.command("doctor").unwrap();
                assert_eq!(state(plugin)["jobs"]["doctor"]["isDone"], true);
                self.examined = Some((account, self.is_signed_in(), self.row.clone()));
            }
            Step::SaveTimeout(milliseconds) => {
                self.row["timeoutMs"] = milliseconds.into();
                plugin.configure(self.row.clone());
            }
        }
    }

    fn sign_in(&self, place: Place) {
        match place {
            Place::Settings => sign_in(&self.plugin),
            Place::StartPage => {
                type_command(&self.plugin, "login");
                finish_signing_in(&self.plugin);
                state_when(&self.plugin, "its result", |it| result(it) == Some("Signed in."));
            }
            // The simulated server has one token for both methods.
            Place::Terminal if self.signed_in.is_empty() => self.machine.log_in(),
            Place::Terminal => assert_eq!(self.machine.run(&["login"]).answer(), "Signed in."),
        }
    }

    fn sign_out(&self, place: Place) {
        match place {
            Place::Settings => drop(self.plugin.command("logout").unwrap()),
            Place::StartPage => {
                type_command(&self.plugin, "logout");
                assert!(result(&state(&self.plugin)).is_some());
            }
            Place::Terminal => drop(self.machine.run(&["logout"]).answer()),
        }
    }

    /// Changes the quota of the present account, here and at Google.
    fn set_quota(&mut self, change: impl FnOnce(&mut [u8; 2], u8)) {
        let (account, unused) = (self.account(), 20 + self.full_quotas.len() as u8);
        let full = *self.full_quotas.entry(account).or_insert(unused);
        let quota = self.quotas.entry(account).or_insert([full; 2]);
        change(quota, full);
        self.machine.sim.edit(|script| with_figures(script, *quota));
    }

    fn judge(&self) {
        let quota = self.quotas.get(&self.account()).copied();
        // The plugin asks for figures after the turn has ended.
        let expected = quota.filter(|_| !self.has_key());
        let mut shown = state_when(&self.plugin, "the figures", |it| {
            expected.is_none() || figures(it) == expected
        });
        assert_eq!(figures(&shown), expected, "{shown:#}");
        assert_eq!(shown["maySignOut"], !self.signed_in.is_empty(), "{shown:#}");
        assert!(self.has_key() || shown["isSignedIn"] == self.is_signed_in(), "{shown:#}");
        assert!(shown["plan"].is_null() || self.is_signed_in(), "{shown:#}");
        for (group, model) in MODELS.into_iter().enumerate() {
            let is_empty = quota.is_some_and(|quota| quota[group] == 0);
            assert_eq!(is_spent(&shown, model), is_empty, "{model}: {shown:#}");
            let needs_cure = is_empty && self.refused[group] == Some(self.account());
            assert_eq!(cure(&shown, model).is_some(), needs_cure, "{model}: {shown:#}");
        }
        match result(&shown) {
            Some("Signed in.") => assert!(self.is_signed_in(), "{shown:#}"),
            Some("Signed out.") => assert!(!self.is_signed_in(), "{shown:#}"),
            Some(_) => assert!(self.has_key(), "{shown:#}"),
            None => {}
        }
        let present = (self.account(), self.is_signed_in(), self.row.clone());
        assert!(shown["jobs"]["doctor"].is_null() || self.examined == Some(present), "{shown:#}");

        let mut fresh = state(&self.machine.plugin_with(self.row.clone()));
        for field in OF_THE_PROCESS {
            (shown[field], fresh[field]) = (Value::Null, Value::Null);
        }
        assert_eq!(shown, fresh);
    }
}
