//! Why the server did not start, from what little it says.

use std::io;
use std::path::Path;
use std::process::ExitStatus;

use serde_json::Value;

use crate::failure::{Code, Failure, REPORT_IT};
use crate::platform;

/// Lets the server start on a kernel without IPv6.
pub(crate) const NO_IPV6_FLAG: &str = "--enforce_kernel_ipv6_support=false";

/// The next step where the cause is unknown.
pub(crate) const RUN_DOCTOR: &str = "Run `/antigravity doctor`, and if that finds no cure, put what \
    `/antigravity report` prints in a bug report.";

const NEEDS_GLIBC: &str = "Google's server needs glibc, and does not run on musl (Alpine) or \
    without a standard loader (NixOS). Run DSH on a glibc system, or in such a container.";

/// A cause that can be read off one line of stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symptom {
    NoAvx,
    NoIpv6,
    NoGlibc,
    NoHarness,
    PageSize,
    UnknownUser,
}

impl Symptom {
    pub(crate) fn in_line(line: &str) -> Option<Self> {
        const SIGNS: &[(&str, Symptom)] = &[
            ("Illegal instruction", Symptom::NoAvx),
            ("AF_INET6", Symptom::NoIpv6),
            ("enforce_kernel_ipv6_support", Symptom::NoIpv6),
            ("Error relocating", Symptom::NoGlibc),
            ("Error loading shared library", Symptom::NoGlibc),
            ("ld-musl", Symptom::NoGlibc),
            ("Could not find default localharness", Symptom::NoHarness),
            ("Compile-time page size does not match", Symptom::PageSize),
            ("getpwuid", Symptom::UnknownUser),
        ];
        SIGNS.iter().find(|(sign, _)| line.contains(sign)).map(|(_, symptom)| *symptom)
    }

    pub(crate) fn failure(self) -> Failure {
        let message = match self {
            Self::NoAvx => {
                "Google's server needs a processor with AVX, and this one has none. In a virtual \
                 machine, pass the host's CPU type through."
            }
            Self::NoIpv6 => {
                "Google's server needs IPv6 on the loopback interface. Turn IPv6 on in the kernel."
            }
            Self::NoGlibc => NEEDS_GLIBC,
            Self::NoHarness => {
                "Google's server cannot find its engine, localharness_external. Keep both files of \
                 Google's archive in one folder, or unset `command` to have them downloaded."
            }
            Self::PageSize => {
                "Google's server does not support this kernel's page size. Boot a kernel with 4 \
                 KiB pages."
            }
            Self::UnknownUser => {
                "Google's server needs your user id to be listed in /etc/passwd. Add it there."
            }
        };
        Failure::new(Code::LaunchFailed, message)
    }
}

/// `agy acp` speaks ACP too, but has other modes and another sign-in, and cannot turn its tools off
/// as we ask.
pub(crate) fn check_identity(initialize: &Value) -> Result<(), Failure> {
    if initialize["agentInfo"]["name"] != "Antigravity ACP Server" {
        return Ok(());
    }
    let message = "The server that was started is `agy acp`, from the Antigravity CLI, which is \
        another program. Unset `command` and AGY_ACP_BIN to have Google's ACP server downloaded.";
    Err(Failure::new(Code::LaunchFailed, message))
}

pub(crate) fn could_not_spawn(program: &Path, error: &io::Error) -> Failure {
    let path = program.display();
    // The kernel reports a missing loader as if the program itself were missing.
    let message = if error.kind() == io::ErrorKind::NotFound && program.is_file() {
        format!("{path} exists, but its loader or interpreter does not. {NEEDS_GLIBC}")
    } else {
        format!(
            "{path} could not be started: {error}. Check that it is built for this system, on a \
             disk that allows programs."
        )
    };
    Failure::new(Code::LaunchFailed, message)
}

/// An unknown cause may be passing, so it gets a code that DSH retries.
pub(crate) fn died_starting(
    status: Option<ExitStatus>,
    symptom: Option<Symptom>,
    last_words: &str,
) -> Failure {
    let symptom = if status.is_some_and(platform::hit_illegal_instruction) {
        Some(Symptom::NoAvx)
    } else {
        symptom
    };
    symptom.map(Symptom::failure).unwrap_or_else(|| {
        let status = exit(status);
        let message =
            format!("Google's server ended while starting ({status}). {RUN_DOCTOR}{last_words}");
        Failure::new(Code::Disconnected, message)
    })
}

pub(crate) fn died(status: Option<ExitStatus>) -> Failure {
    Failure::new(
        Code::Disconnected,
        format!(
            "Google's server ended unexpectedly ({}). Send the message again. {REPORT_IT}",
            exit(status)
        ),
    )
}

fn exit(status: Option<ExitStatus>) -> String {
    status.map_or_else(|| "it closed its output".to_owned(), |status| status.to_string())
}
