//! Which command line may run how.
//!
//! A command reaches us twice: as the agent's request for permission, and then as a line at our
//! shell. The ledger holds a ticket from the one to the other, and remembers what the sandbox denied.

use std::collections::VecDeque;

use super::confinement::{Hindrance, Rights, SandboxMode};
use super::{Access, Grant};

/// An older denial is forgotten, which costs that line one more confined try.
const MAX_DENIALS: usize = 64;

/// What becomes of a request to run a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    /// What the command runs with, if it is granted.
    pub rights: Rights,
    /// Why the person must be asked first, if they must.
    pub question: Option<Reason>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The access mode has no sandbox, and is not Full access.
    Access,
    Hindrance(Hindrance),
    /// The sandbox denied this line, and the agent tries it again.
    Denied,
}

/// What is known of a request besides its action, for the verdict and for the person.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clearance {
    /// Only a command has one.
    pub ruling: Option<Ruling>,
    /// What the person can have remembered, if they are to be asked.
    pub grant: Option<Grant>,
    pub is_remembered: bool,
}

impl Clearance {
    pub fn needs_no_question(&self) -> bool {
        self.is_remembered || self.ruling.as_ref().is_some_and(|it| it.question.is_none())
    }
}

/// A granted command that has not reached our shell yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub call: String,
    pub line: String,
    pub ruling: Ruling,
}

impl Ticket {
    /// Whether nothing but our shell keeps this command from running with rights that nobody gave it.
    pub fn relies_on_shell(&self) -> bool {
        self.ruling.question.is_none() && self.ruling.rights != Rights::Full
    }
}

/// One conversation's tickets and denials.
#[derive(Debug, Default)]
pub struct Ledger {
    tickets: Vec<Ticket>,
    /// A line that Read Only has denied may well work under Workspace Write.
    denials: VecDeque<(String, SandboxMode)>,
}

impl Access {
    pub fn sandbox_mode(self) -> Option<SandboxMode> {
        match self {
            Self::ReadOnly => Some(SandboxMode::ReadOnly),
            Self::WorkspaceWrite => Some(SandboxMode::WorkspaceWrite),
            Self::Full | Self::Unknown => None,
        }
    }

    /// What a line gets that comes to our shell with no ticket.
    pub fn rights_unasked(self) -> Rights {
        match self {
            Self::Full => Rights::Full,
            _ => Rights::Confined(self.sandbox_mode().unwrap_or(SandboxMode::ReadOnly)),
        }
    }
}

impl Ledger {
    /// `hindrance` is what now keeps commands from being confined, if anything does.
    pub fn rule(&self, line: &str, access: Access, hindrance: Option<Hindrance>) -> Ruling {
        let Some(mode) = access.sandbox_mode() else {
            return match access {
                Access::Full => Ruling { rights: Rights::Full, question: None },
                _ => Ruling { rights: Rights::Approved, question: Some(Reason::Access) },
            };
        };
        let hindrance = hindrance.or(self.awaits_shell().then_some(Hindrance::Unaccounted));
        let (rights, question) = match hindrance {
            _ if self.denials.iter().any(|(denied, under)| denied == line && *under == mode) => {
                (Rights::Approved, Some(Reason::Denied))
            }
            None => (Rights::Confined(mode), None),
            // The person accepts that it may miss our shell. If it comes there, it is confined.
            Some(doubt @ (Hindrance::Unproven | Hindrance::Unaccounted)) => {
                (Rights::Confined(mode), Some(Reason::Hindrance(doubt)))
            }
            Some(hindrance) => (Rights::Approved, Some(Reason::Hindrance(hindrance))),
        };
        Ruling { rights, question }
    }

    /// Whether a command that was granted unasked has yet to reach our shell. No second one is
    /// granted so meanwhile, since the first may be running without it.
    pub fn awaits_shell(&self) -> bool {
        self.tickets.iter().any(Ticket::relies_on_shell)
    }

    /// A call that asks twice still runs once.
    pub fn issue(&mut self, ticket: Ticket) {
        self.withdraw(&ticket.call);
        self.denials.retain(|(denied, _)| *denied != ticket.line);
        self.tickets.push(ticket);
    }

    /// Of the tickets whose line `fits`, the one with the least rights.
    pub fn find(&self, fits: impl Fn(&str) -> bool) -> Option<&Ticket> {
        self.tickets.iter().filter(|ticket| fits(&ticket.line)).min_by_key(|it| it.ruling.rights)
    }

    /// Takes a call's ticket, when it is used or the call has ended.
    pub fn withdraw(&mut self, call: &str) -> Option<Ticket> {
        let at = self.tickets.iter().position(|ticket| ticket.call == call)?;
        Some(self.tickets.remove(at))
    }

    pub fn withdraw_all(&mut self) {
        self.tickets.clear();
    }

    pub fn holds(&self, call: &str) -> bool {
        self.tickets.iter().any(|ticket| ticket.call == call)
    }

    pub fn note_denial(&mut self, line: String, mode: SandboxMode) {
        self.denials.push_front((line, mode));
        self.denials.truncate(MAX_DENIALS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IN_PROJECT: Rights = Rights::Confined(SandboxMode::WorkspaceWrite);

    fn grant(ledger: &mut Ledger, call: &str, line: &str, access: Access) -> Ruling {
        let ruling = ledger.rule(line, access, None);
        ledger.issue(Ticket { call: call.into(), line: line.into(), ruling: ruling.clone() });
        ruling
    }

    #[test]
    fn a_command_goes_unasked_only_into_the_sandbox_or_under_full_access() {
        let asks = |hindrance| Some(Reason::Hindrance(hindrance));
        let table = [
            (Access::ReadOnly, None, Rights::Confined(SandboxMode::ReadOnly), None),
            (Access::WorkspaceWrite, None, IN_PROJECT, None),
            (Access::Full, Some(Hindrance::Windows), Rights::Full, None),
            (Access::Unknown, None, Rights::Approved, Some(Reason::Access)),
            (
                Access::WorkspaceWrite,
                Some(Hindrance::Unproven),
                IN_PROJECT,
                asks(Hindrance::Unproven),
            ),
            (
                Access::ReadOnly,
                Some(Hindrance::NoSandbox),
                Rights::Approved,
                asks(Hindrance::NoSandbox),
            ),
        ];
        for (access, hindrance, rights, question) in table {
            assert_eq!(
                Ledger::default().rule("ls", access, hindrance),
                Ruling { rights, question }
            );
        }
    }

    #[test]
    fn only_the_very_line_that_was_denied_can_leave_the_sandbox_and_only_once() {
        let mut ledger = Ledger::default();
        ledger.note_denial("touch /a".into(), SandboxMode::WorkspaceWrite);
        assert_eq!(ledger.rule("touch /a ", Access::WorkspaceWrite, None).rights, IN_PROJECT);

        let second = grant(&mut ledger, "1", "touch /a", Access::WorkspaceWrite);
        assert_eq!(second, Ruling { rights: Rights::Approved, question: Some(Reason::Denied) });
        assert!(ledger.withdraw("1").is_some());
        assert_eq!(ledger.find(|line| line == "touch /a"), None);
        assert_eq!(ledger.rule("touch /a", Access::WorkspaceWrite, None).rights, IN_PROJECT);
    }

    #[test]
    fn a_line_that_read_only_has_denied_is_tried_under_workspace_write() {
        let mut ledger = Ledger::default();
        ledger.note_denial("make".into(), SandboxMode::ReadOnly);
        assert_eq!(ledger.rule("make", Access::ReadOnly, None).question, Some(Reason::Denied));
        let ruling = ledger.rule("make", Access::WorkspaceWrite, None);
        assert_eq!(ruling, Ruling { rights: IN_PROJECT, question: None });
    }

    #[test]
    fn no_second_command_goes_unasked_before_the_first_has_reached_the_shell() {
        let mut ledger = Ledger::default();
        grant(&mut ledger, "1", "make", Access::WorkspaceWrite);
        let question = |ledger: &Ledger| ledger.rule("ls", Access::WorkspaceWrite, None).question;
        assert_eq!(question(&ledger), Some(Reason::Hindrance(Hindrance::Unaccounted)));
        ledger.withdraw("1");
        assert_eq!(question(&ledger), None);
    }

    #[test]
    fn of_two_tickets_for_one_line_the_confined_one_is_used_first() {
        let mut ledger = Ledger::default();
        grant(&mut ledger, "1", "make", Access::Full);
        grant(&mut ledger, "2", "make", Access::WorkspaceWrite);
        assert_eq!(ledger.find(|line| line == "make").unwrap().call, "2");
    }
}
