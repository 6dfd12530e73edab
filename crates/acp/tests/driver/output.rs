use acp_driver::Stream;

use super::*;

const LINES: usize = 30_000;

fn spawn_noisy() -> (AgentProcess, Client, Output) {
    spawn("noisy.mjs", &[&LINES.to_string()])
}

async fn read_all(mut output: Output) -> (Vec<String>, Vec<String>) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    while let Some(line) = soon(output.next()).await {
        match line.stream {
            Stream::Stdout => stdout.push(line.text),
            Stream::Stderr => stderr.push(line.text),
        }
    }
    (stdout, stderr)
}

#[tokio::test]
async fn a_reader_gets_every_line() {
    let (_process, _client, output) = spawn_noisy();
    let (stdout, stderr) = read_all(output).await;

    let cut = "中".repeat(2729) + "…";
    let skipped =
        "[skipped a message: Invalid params for session/update: missing field `sessionId`";
    assert_eq!(stdout[..2], ["not JSON", &cut]);
    assert!(stdout[2].starts_with(skipped), "{}", stdout[2]);
    assert_eq!(stdout.len(), 3);
    for (index, line) in stderr[..LINES].iter().enumerate() {
        assert_eq!(line.trim_start(), index.to_string());
    }
    assert_eq!(stderr[LINES..], [&cut, "bad \u{fffd}", "last words"]);
}

#[tokio::test]
async fn unread_output_keeps_its_tail_and_counts_the_rest() {
    let (process, _client, output) = spawn_noisy();
    assert!(soon(process.exited()).await.status.unwrap().success());
    let (_, stderr) = read_all(output).await;
    assert!(stderr[0].ends_with(" unread lines were dropped]"), "{}", stderr[0]);
    assert!(stderr.len() < LINES / 4, "{} lines were kept", stderr.len());
    assert_eq!(stderr.last().unwrap(), "last words");
}

#[tokio::test]
async fn pipes_are_drained_with_no_reader() {
    let (process, ..) = spawn_noisy();
    assert!(soon(process.exited()).await.status.unwrap().success());
}
