//! These tests measure and cap a whole process, so each runs itself again in one of its own.

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use deferred_mcp::Bridge;
use serde_json::json;

use crate::client::{Pair, soon, text, tools};
use crate::raw::Raw;

/// In the first process this runs the test in a second, which has 128 MiB, and returns false.
fn is_alone_and_capped(test: &str) -> bool {
    if env::var_os("DEFERRED_MCP_TEST_ALONE").is_some() {
        return true;
    }
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -d 131072 && exec "$0" --exact "$1""#])
        .arg(env::current_exe().unwrap())
        .arg(test)
        .env("DEFERRED_MCP_TEST_ALONE", "1")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    false
}

fn heap_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

#[tokio::test]
async fn memory_stays_flat_over_thousands_of_calls_and_endpoints() {
    if !is_alone_and_capped("memory::memory_stays_flat_over_thousands_of_calls_and_endpoints") {
        return;
    }
    let bridge = Bridge::bind("test", "1").await.unwrap();
    let mut lasting = Pair::on(&bridge).await;
    let mut rounds = async |count| {
        for id in 0..count {
            let answered = lasting.park(id).await;
            answered.call.respond(text(&"x".repeat(2000))).unwrap();
            answered.connection.reply().await;
            let abandoned = lasting.park(id).await;
            drop(abandoned.connection);
            soon(lasting.endpoint.next_event()).await;

            let mut passing = Pair::on(&bridge).await;
            passing.endpoint.set_tools(tools(&["a", "b"])).unwrap().await;
            let _open = (passing.client.open_stream().await, passing.park(id).await);
            drop(passing);
        }
    };
    rounds(200).await;
    let before = heap_kib();
    rounds(2000).await;
    let growth = heap_kib().saturating_sub(before);
    // An endpoint alone takes more than 2 KiB, so a leak of each would show eightfold.
    assert!(growth < 512, "grew by {growth} KiB");
}

#[tokio::test]
async fn input_past_the_default_limits_is_refused_within_a_memory_cap() {
    if !is_alone_and_capped("memory::input_past_the_default_limits_is_refused_within_a_memory_cap")
    {
        return;
    }
    let mut pair = Pair::new().await;
    let parked = pair.park(1).await;

    let terabyte = Raw::head(&pair.client.with("Content-Length", "1000000000000")).await;
    terabyte.reply().await.assert_refused(413, "max_body_bytes");
    let endless = Raw::head(&pair.client.with("Transfer-Encoding", "chunked")).await;
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(0x10_0000));
    endless.reply_to_endless(&chunk, Duration::ZERO).await.assert_refused(413, "max_body_bytes");

    let deep = "[".repeat(2_000_000) + &"]".repeat(2_000_000);
    let body = format!(r#"{{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{deep}}}"#);
    pair.client.send("POST", &body).await.reply().await.assert_refused(200, "max_depth");

    let mut others = Vec::new();
    for id in 2..=64 {
        others.push(pair.park(id).await);
    }
    let reply = pair.client.start_call(65, json!({})).await.reply().await;
    reply.assert_refused(200, "max_pending_calls");
    pair.assert_undisturbed(parked).await;
}
