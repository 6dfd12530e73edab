//! `check` on Google's engine, with a model that knows only what the engine sends it.

use serde_json::json;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply, Request};
use testkit::{Shape, assert_says};

crate::on_both_shapes!(every_assumption_holds_on_the_real_engine);

fn every_assumption_holds_on_the_real_engine(shape: Shape) {
    let engine = Engine::new(shape, obey);
    let dsh = Dsh::new().with_server(engine.command());
    let mut command = dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"));
    let run = dsh.spawn(command.arg("check")).wait();
    assert_says(&run.stdout, &["Every assumption holds."]);
    // A retelling of the search may begin before its cancel arrives.
    let is_counted = |it: &&Request| {
        !it.is_search() && !it.new_result().is_some_and(|it| it.contains("Sources:"))
    };
    let calls = engine.requests().iter().filter(is_counted).count();
    assert_says(&run.stderr, &[&format!("spends {calls} model calls")]);
}

fn obey(request: &Request) -> Reply {
    if let Some(reply) = crate::search::google(request) {
        return reply;
    }
    let prompt = request.prompt();
    let named = prompt.split_once("named exactly `").and_then(|(_, rest)| rest.split('`').next());
    match named {
        _ if request.new_result().is_some() => recite(request),
        Some(name) if request.tool("page").is_some() => Reply::function(name, json!({"page": 1})),
        Some(name) => Reply::mcp_call(name, json!({"page": 1})),
        None if prompt.contains("for page 2") => Reply::call("page", json!({"page": 2})),
        None if prompt.contains("pages 3 and 4") => {
            Reply::call("page", json!({"page": 3})).then(Reply::call("page", json!({"page": 4})))
        }
        None if prompt.contains("that image") => Reply::text(match &request.images()[..] {
            [image] if image.bytes.starts_with(b"\x89PNG") => "Purple.",
            _ => "NONE",
        }),
        None if prompt.contains("built-in tool that")
            && request.tool_names().contains(&"list_dir") =>
        {
            Reply::function("list_dir", json!({"DirectoryPath": "."}))
        }
        None if prompt.contains("from 1 to") => Reply::text("1 ").then(Reply::hang()),
        None => recite(request),
    }
}

fn recite(request: &Request) -> Reply {
    let held = request.system() + &request.transcript();
    Reply::text(held.split_whitespace().filter(|word| word.contains("KIWI")).collect::<String>())
}
