//! The command line, and the settings that it stands for.

use std::path::PathBuf;

use clap::{Command, CommandFactory, Parser, Subcommand};
use serde_json::{Map, Value};

/// Google Antigravity as the model provider of DeepSeek Harness (DSH). Unofficial.
#[derive(Debug, Parser)]
#[command(version)]
pub(crate) struct Args {
    /// What to do; `doctor` if left out.
    #[command(subcommand)]
    pub(crate) action: Option<Action>,

    /// The path of Google's ACP server, in place of the downloaded one.
    #[arg(long, global = true, value_name = "PATH")]
    command: Option<String>,
    /// An argument for the server; may be repeated.
    #[arg(long = "arg", global = true, value_name = "ARG", allow_hyphen_values = true)]
    args: Vec<String>,
    /// The model that `probe` and `check` ask.
    #[arg(long, global = true, value_name = "ID")]
    pub(crate) model: Option<String>,
    /// The account: oauth-personal, oauth-business, gemini-api-key or agent-platform. `login` and
    /// `setup` store it for every profile.
    #[arg(long, global = true, value_name = "METHOD")]
    auth: Option<String>,
    /// Any setting of the plugin, such as proxy=http://127.0.0.1:7890; may be repeated.
    #[arg(long = "set", global = true, value_name = "NAME=VALUE", value_parser = pair)]
    settings: Vec<(String, String)>,
    /// Print the report as JSON.
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Clone, Debug, Subcommand)]
pub(crate) enum Action {
    #[command(flatten)]
    Server(ServerAction),
    /// Add this binary to a DSH profile as a plugin.
    Setup(crate::setup::Setup),
    /// Print a completion script for a shell.
    Completions {
        /// The shell.
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the plugin's tarball, and print its path.
    #[command(hide = true)]
    Pack {
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// A binary to pack in place of this one, such as linux-arm64=PATH; may be repeated.
        #[arg(long = "binary", value_name = "PLATFORM=PATH", value_parser = pair)]
        binaries: Vec<(String, String)>,
    },
    /// Ask on a terminal for what a headless run still needs, and fail if it could not go ahead.
    #[command(hide = true)]
    ChooseAccount,
    /// Tell DSH's shim whether the plugin may be the default model, given its row on standard input.
    #[command(hide = true)]
    MayBeDefault,
    /// Serve DSH's shim on standard input and output.
    #[command(hide = true)]
    Sidecar,
    /// Do nothing: the server's `BROWSER` on Windows.
    #[command(hide = true)]
    IgnoreLink { link: String },
}

#[derive(Clone, Debug, Subcommand)]
pub(crate) enum ServerAction {
    /// Check each step on the way to an answer, in a form that is safe to paste into a bug report.
    Doctor,
    /// Show the account, the server and whether a turn could go ahead, without starting anything.
    Status,
    /// Ask the model for ACP_OK, and print its answer.
    Probe,
    /// Try each assumption that the plugin makes of Google's server, in a few model calls.
    Check {
        /// Save the traffic, without secrets, to attach to a bug report.
        #[arg(long, value_name = "FILE")]
        record: Option<PathBuf>,
    },
    /// Choose an account and sign in. Over SSH, paste the address of the page that fails to load.
    Login,
    /// Sign out.
    Logout,
    /// Download Google's server, or check and repair it.
    Install,
    /// List the models that the account is offered.
    Models,
    /// Show what is left of the five-hour and the weekly quota.
    Usage,
    /// Remove servers of other versions, expired transcripts and left-over temp folders.
    Clean,
    /// Print what a bug report needs: versions, settings without secrets, and the latest log.
    Report,
}

impl ServerAction {
    pub(crate) fn command(&self, model: Option<String>) -> dsh_adapter::Command {
        use dsh_adapter::Command;
        match self {
            Self::Doctor => Command::Doctor,
            Self::Status => Command::Status,
            Self::Probe => Command::Probe { model },
            Self::Check { .. } => Command::Check { model },
            Self::Login => Command::Login,
            Self::Logout => Command::Logout,
            Self::Install => Command::Install,
            Self::Models => Command::Models,
            Self::Usage => Command::Usage,
            Self::Clean => Command::Clean,
            Self::Report => Command::Report,
        }
    }
}

impl Args {
    /// The settings that the flags give, by their public names.
    pub(crate) fn settings(&self) -> Map<String, Value> {
        let typed =
            |value: &str| serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
        let mut values: Map<_, _> =
            self.settings.iter().map(|(name, value)| (name.clone(), typed(value))).collect();
        for (name, value) in [("command", &self.command), ("auth", &self.auth)] {
            if let Some(value) = value {
                values.insert(name.to_owned(), value.as_str().into());
            }
        }
        if !self.args.is_empty() {
            values.insert("args".to_owned(), self.args.clone().into());
        }
        values
    }
}

pub(crate) fn completions(shell: clap_complete::Shell) -> String {
    const NAME: &str = env!("CARGO_BIN_NAME");
    // The generator would offer the hidden commands too.
    let all = Args::command();
    let mut public = Command::new(NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public, NAME, &mut script);
    // For bash it spells a name with hyphens in two ways, and no flag of a command would complete.
    String::from_utf8_lossy(&script)
        .replace(&NAME.replace('-', "__subcmd__"), &NAME.replace('-', "__"))
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').ok_or("write it with an equals sign, as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
