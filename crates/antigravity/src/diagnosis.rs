//! Why the server did not start, from what little it says.

use std::io;
use std::path::Path;
use std::process::ExitStatus;

use dsh_turn::failure::{Code, Failure, NextStep};
use dsh_turn::{Text, text};
use serde_json::Value;

use crate::platform;

/// Lets the server start on a kernel without IPv6.
pub const NO_IPV6_FLAG: &str = "--enforce_kernel_ipv6_support=false";

fn needs_glibc() -> Text {
    text!(
        "Google's server needs glibc, and does not run on musl (Alpine) or without a standard \
         loader (NixOS). Run DSH on a glibc system, or in such a container.",
        "Google 的服务端需要 glibc，无法在 musl（Alpine）或没有标准加载器的系统（NixOS）上运行。请在使用 glibc 的系统或容器中运行 DSH。"
    )
}

/// A cause that can be read off one line of stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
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

    pub fn failure(self) -> Failure {
        let message = match self {
            Self::NoAvx => {
                text!(
                    "Google's server needs a processor with AVX, and this one has none. In a virtual \
                 machine, pass the host's CPU type through.",
                    "Google 的服务端需要支持 AVX 的处理器，而这台机器没有。如果是虚拟机，请直通宿主机的 CPU 类型。"
                )
            }
            Self::NoIpv6 => {
                text!(
                    "Google's server needs IPv6 on the loopback interface. Turn IPv6 on in the kernel.",
                    "Google 的服务端需要回环接口上的 IPv6。请在内核中启用 IPv6。"
                )
            }
            Self::NoGlibc => needs_glibc(),
            Self::NoHarness => {
                text!(
                    "Google's server cannot find its engine, localharness_external. Keep both files of \
                 Google's archive in one folder, or unset `command` to have them downloaded.",
                    "Google 的服务端找不到它的引擎 localharness_external。请把 Google 压缩包中的两个文件放在同一目录，或清除 `command` 让插件自动下载。"
                )
            }
            Self::PageSize => {
                text!(
                    "Google's server does not support this kernel's page size. Boot a kernel with 4 \
                 KiB pages.",
                    "Google 的服务端不支持此内核的页大小。请使用页大小为 4 KiB 的内核。"
                )
            }
            Self::UnknownUser => {
                text!(
                    "Google's server needs your user id to be listed in /etc/passwd. Add it there.",
                    "Google 的服务端要求 /etc/passwd 中有你的用户 ID。请把它加进去。"
                )
            }
        };
        Failure::new(Code::LaunchFailed, message)
    }
}

/// Whether the reply to `initialize` is that of `agy acp`.
pub fn is_the_cli(initialize: &Value) -> bool {
    initialize["agentInfo"]["name"] == "Antigravity ACP Server"
}

/// `agy acp` cannot turn its own tools off, so it can't serve DSH's.
pub fn cli_in_place_of_server() -> Failure {
    let message = text!(
        "`command` or AGY_ACP_BIN names the Antigravity CLI, which cannot work with DSH's tools. \
         Unset it to have Google's ACP server downloaded. To use the CLI, name it as \
         `agentCommand`, and pick the mode Antigravity agent.",
        "`command` 或 AGY_ACP_BIN 指向了 Antigravity CLI，它无法使用 DSH 的工具。请清除该设置，让插件下载 Google 的 ACP 服务端。要使用 CLI，请把它设为 `agentCommand`，并选择 Antigravity 智能体模式。"
    );
    Failure::new(Code::LaunchFailed, message)
}

pub fn could_not_spawn(program: &Path, error: &io::Error) -> Failure {
    let path = program.display();
    // The kernel reports a missing loader as if the program itself were missing.
    let message = if error.kind() == io::ErrorKind::NotFound && program.is_file() {
        text!(
            "{path} exists, but its loader or interpreter does not.",
            "{path} 存在，但它的加载器或解释器不存在。"
        ) + needs_glibc()
    } else {
        text!(
            "{path} could not be started: {error}. Check that it is built for this system, on a \
             disk that allows programs.",
            "无法启动 {path}：{error}。请确认它适用于此系统，且所在磁盘允许运行程序。"
        )
    };
    Failure::new(Code::LaunchFailed, message)
}

/// An unknown cause may be passing, so it gets a code that DSH retries.
pub fn died_starting(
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
        let message = text!(
            "Google's server ended while starting ({status}).",
            "Google 的服务端在启动时退出了（{status}）。"
        );
        let failure = Failure::new(Code::Disconnected, message).advising(NextStep::Diagnose);
        failure.with_last_words(last_words)
    })
}

pub fn died(status: Option<ExitStatus>) -> Failure {
    let cause = text!(
        "Google's server ended unexpectedly ({}).",
        "Google 的服务端意外退出了（{}）。",
        exit(status)
    );
    Failure::new(Code::Disconnected, cause).advising(NextStep::TryAgainOrReport)
}

fn exit(status: Option<ExitStatus>) -> String {
    status.map_or_else(|| "EOF".to_owned(), |status| status.to_string())
}
