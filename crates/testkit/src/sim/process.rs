//! The `sim-server` executable: arguments, start-up faults, children and the end.

mod machine;
mod oauth;
mod system;

use std::collections::BTreeMap;
use std::env;
use std::io::{self, BufRead};
use std::path::PathBuf;
use std::process::{self, Command};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::LocalSet;

use self::machine::Machine;
use self::system::{must, pause, print};
use super::folder::Folder;
use super::{Event, Exit, Launch, Script, Stream, Surroundings, Violation, browse, platform};
use crate::Shape;

const IPV6_FLAG: &str = "--enforce_kernel_ipv6_support=false";

/// The `main` of `sim-server`.
pub fn run() -> Result<()> {
    let mut script = env::var_os("SIM_SCRIPT").map(PathBuf::from);
    let mut is_child = false;
    let mut cli_command = None;
    let mut args = env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--script" => script = Some(args.next().context("--script needs a file")?.into()),
            "--browse" => return browse(&args.next().context("--browse needs a link")?),
            "--child" => is_child = true,
            "acp" | "--version" | "-p" => {
                cli_command = Some([arg].into_iter().chain(&mut args).collect::<Vec<_>>().join(" "))
            }
            "--uid=" | "--debug" | IPV6_FLAG => {}
            _ => bail!("unknown argument {arg}; use `--script FILE` or `--browse LINK`"),
        }
    }
    // A task that panicked alone would look like a scripted hang.
    std::panic::set_hook(Box::new(|panic| {
        print(Stream::Stderr, &format!("sim-server: {panic}"));
        process::exit(101);
    }));
    let folder = script.map(Folder::around);
    if let Some(command) = cli_command.as_deref().filter(|it| *it != "acp") {
        return answer_as_cli(command, folder.context("the CLI needs a script")?);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        if is_child {
            child(folder.context("--child needs a script")?).await
        } else {
            serve(folder, cli_command.is_some()).await
        }
    })
}

fn answer_as_cli(command: &str, folder: Folder) -> Result<()> {
    let bucket = |window, left| json!({"window": window, "remaining_fraction": left, "reset_time": "2099-01-01T00:00:00Z"});
    let groups = json!([
    {"name": "Gemini Models", "buckets": [bucket("weekly", 0.8), bucket("5h", 0.71)]},
    {"name": "Claude and GPT models", "buckets": [bucket("weekly", 0.33)]},
    ]);
    let printed = match command {
        "--version" => folder.read_script()?.cli_version,
        "-p /usage --output-format json" => {
            json!({"status": "SUCCESS", "command": {"data": {"groups": groups}}}).to_string()
        }
        _ => bail!("`agy {command}` is not simulated"),
    };
    print(Stream::Stdout, &printed);
    folder.append(Event::Command(command.into()))
}

async fn serve(folder: Option<Folder>, is_cli: bool) -> Result<()> {
    let script = folder.as_ref().map(Folder::read_script).transpose()?.unwrap_or_default();
    if script.ignore_sigterm {
        platform::ignore_sigterm()?;
    }
    let _alive = folder.as_ref().map(Folder::mark_alive).transpose()?;
    let private_home = env::var_os("GEMINI_HOME").map(PathBuf::from);
    let clis_home =
        folder.as_ref().filter(|_| is_cli).map(|it| it.script_path().with_file_name("cli-home"));
    let home = clis_home
        .or(private_home.clone())
        .unwrap_or_else(|| env::temp_dir().join("sim-server-home"));
    let machine = Rc::new(Machine { folder, shells: Rc::default() });
    let server = &*machine;
    server.log(Event::Launch(Launch {
        pid: process::id(),
        args: env::args().skip(1).collect(),
        cwd: env::current_dir()?,
        env: heeded_variables(),
    }));
    if is_cli
        && (private_home.is_some()
            || env::var("AGY_CLI_DISABLE_AUTO_UPDATE").as_deref() != Ok("true"))
    {
        server.log(Event::Violation(Violation::CliTouched, "its environment".into()));
    }
    if private_home.is_none() && !is_cli {
        server.log(Event::Violation(Violation::SharedHome, "GEMINI_HOME is not set".into()));
    }
    spawn_children(server, script.children).await;
    litter(server, script.litter_bytes)?;
    pause(script.latency.start_ms).await;
    fail_as_scripted(server, &script);

    let (sender, lines) = mpsc::unbounded_channel();
    let lingering =
        server.folder.as_ref().filter(|_| script.ignore_eof).map(|it| (it, sender.clone()));
    std::thread::spawn(move || {
        io::stdin().lock().split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    let serve =
        super::serve(machine.clone(), if is_cli { Shape::Cli } else { script.shape }, &home, lines);
    match lingering {
        Some((folder, _keeps_it_open)) => tokio::select! {
            () = serve => {}
            () = linger(folder) => {}
        },
        None => serve.await,
    }
    process::exit(0)
}

fn fail_as_scripted(server: &Machine, script: &Script) {
    if script.no_ipv6 && !env::args().any(|arg| arg == IPV6_FLAG) {
        print(
            Stream::Stderr,
            "Check failed: socket(AF_INET6) is unsupported; see enforce_kernel_ipv6_support",
        );
        platform::die(Exit::Abort);
    }
    if let Some(failure) = &script.launch_failure
        && failure.times.is_none_or(|times| server.claim("launch", times))
    {
        print(Stream::Stderr, &failure.stderr);
        platform::die(failure.exit);
    }
}

fn heeded_variables() -> BTreeMap<String, String> {
    const PREFIXES: [&str; 8] = [
        "GEMINI_",
        "GOOGLE_",
        "GCLOUD_",
        "CLOUDSDK_",
        "AGY_",
        "ANTIGRAVITY_",
        "PYTHON",
        "SSL_CERT_",
    ];
    const NAMES: [&str; 4] = ["BROWSER", "TMPDIR", "TMP", "TEMP"];
    let mut variables = BTreeMap::new();
    for (name, value) in env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || NAMES.contains(&&*name)
            || name.to_uppercase().ends_with("_PROXY")
        {
            let hidden = if name.ends_with("_KEY") { value.len().saturating_sub(4) } else { 0 };
            variables.insert(name.into(), value.chars().skip(hidden).collect());
        }
    }
    variables
}

fn litter(server: &Machine, bytes: u64) -> Result<()> {
    if bytes > 0 {
        let folder = env::temp_dir().join(format!("_MEI{}", process::id()));
        fs_err::create_dir_all(&folder)?;
        let file = folder.join("unpacked.bin");
        fs_err::File::create(&file)?.set_len(bytes)?;
        server.log(Event::Litter(file));
    }
    Ok(())
}

/// Returns once each child is deaf to SIGTERM and known to be alive.
async fn spawn_children(server: &Machine, count: u32) {
    let Some(folder) = &server.folder else { return };
    for _ in 0..count {
        let mut command = Command::new(must(env::current_exe()));
        let pid =
            must(command.args(["--child", "--script"]).arg(folder.script_path()).spawn()).id();
        server.log(Event::Child(pid));
        while !folder.life_mark(pid).exists() && folder.script_path().exists() {
            pause(2).await;
        }
    }
}

async fn child(folder: Folder) -> Result<()> {
    platform::ignore_sigterm()?;
    let _alive = folder.mark_alive()?;
    linger(&folder).await;
    Ok(())
}

/// Outlasts whatever the product does short of a kill, but not the test.
async fn linger(folder: &Folder) {
    while folder.script_path().exists() {
        pause(200).await;
    }
}
