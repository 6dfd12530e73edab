//! Chat with any ACP agent: `cargo run --example chat -- <agent> [arguments...]`.
//!
//! Ctrl-C stops a turn. The end of input (Ctrl-D) quits.

use std::{
    env,
    error::Error,
    io::{self, Write},
    process::{Command, ExitCode},
    thread,
    time::Duration,
};

use acp_driver::{
    AgentProcess, Client, Event, PermissionRequest, ProtocolVersion, Session,
    schema::{ContentBlock, InitializeRequest, NewSessionRequest, SessionUpdate},
};
use tokio::{signal::ctrl_c, sync::mpsc};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result {
    let mut arguments = env::args_os().skip(1);
    let program = arguments.next().ok_or("usage: chat <agent> [arguments...]")?;
    let mut command = Command::new(&program);
    command.args(arguments);
    let (process, client, mut output) = AgentProcess::spawn(command)
        .map_err(|error| format!("can't start {}: {error}", program.display()))?;
    let log = tokio::spawn(async move {
        while let Some(line) = output.next().await {
            eprintln!("[agent] {}", line.text);
        }
    });

    let outcome = chat(&client).await;
    process.shutdown(Duration::from_secs(3)).await;
    log.await?;
    outcome
}

async fn chat(client: &Client) -> Result {
    client.initialize(InitializeRequest::new(ProtocolVersion::V1)).await?;
    let (mut session, _) = client.new_session(NewSessionRequest::new(env::current_dir()?)).await?;
    let mut keyboard = Keyboard::open();
    while let Some(line) = keyboard.ask("> ").await {
        session.prompt(vec![line.into()]).await?;
        follow_turn(&mut session, &mut keyboard).await?;
    }
    Ok(())
}

async fn follow_turn(session: &mut Session, keyboard: &mut Keyboard) -> Result {
    let mut stopping = false;
    loop {
        let event = tokio::select! {
            event = session.next_event() => event,
            _ = ctrl_c() => {
                if std::mem::replace(&mut stopping, true) {
                    return Err("interrupted".into());
                }
                session.cancel().await;
                continue;
            }
        };
        match event {
            Event::Update(update) => show(update.typed())?,
            Event::Permission(request) if stopping => request.cancel(),
            Event::Permission(request) => ask_permission(request, keyboard).await,
            Event::TurnEnded(end) => {
                return Ok(writeln!(io::stdout(), "\n[{}]", end?.stop_reason)?);
            }
            Event::Closed => return Err(acp_driver::Error::Closed.into()),
            _ => {}
        }
    }
}

fn show(update: Option<SessionUpdate>) -> io::Result<()> {
    let mut stdout = io::stdout();
    match update {
        Some(SessionUpdate::AgentMessageChunk(chunk)) => {
            if let ContentBlock::Text(content) = chunk.content {
                write!(stdout, "{}", content.text)?;
            }
        }
        Some(SessionUpdate::ToolCall(call)) => writeln!(stdout, "\n[tool] {}", call.title)?,
        _ => {}
    }
    stdout.flush()
}

async fn ask_permission(request: PermissionRequest, keyboard: &mut Keyboard) {
    let Some(question) = request.typed() else { return request.cancel() };
    eprintln!("\n{}", question.tool_call.fields.title.as_deref().unwrap_or("Run a tool?"));
    for (index, option) in question.options.iter().enumerate() {
        eprintln!("  {}. {}", index + 1, option.name);
    }
    let answer = keyboard.ask("Choose a number (anything else cancels): ").await;
    let index = answer.and_then(|answer| answer.trim().parse::<usize>().ok()?.checked_sub(1));
    match index.and_then(|index| question.options.get(index)) {
        Some(option) => request.select(&option.option_id.0),
        None => request.cancel(),
    }
}

/// Reads on its own thread, since a read of tokio's stdin would hold up the exit.
struct Keyboard(mpsc::Receiver<String>);

impl Keyboard {
    fn open() -> Self {
        let (sender, lines) = mpsc::channel(1);
        thread::spawn(move || {
            io::stdin()
                .lines()
                .map_while(io::Result::ok)
                .try_for_each(|line| sender.blocking_send(line))
        });
        Self(lines)
    }

    async fn ask(&mut self, prompt: &str) -> Option<String> {
        eprint!("{prompt}");
        tokio::select! {
            line = self.0.recv() => line,
            _ = ctrl_c() => None,
        }
    }
}
