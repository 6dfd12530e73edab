//! Shows [`testkit::tour`] step by step. Run it with `cargo xtask demo`.

use testkit::{
    Shape,
    engine::Request,
    tour::{self, Tour},
};

fn main() {
    println!("Real: DeepSeek Harness, the packed plugin, and Google's Antigravity engine.");
    println!("Scripted: the model. A local front stands in for Google's ACP server, so no");
    println!("account is needed and nothing leaves this machine.\n");
    println!("$ dsh --profile headless {:?}\n", tour::PROMPT);

    let Tour { run, dsh, engine: _engine } = tour::run(Shape::V1_5_2, show_step);
    println!("DSH prints: {}\n", run.answer());

    let record = dsh.record();
    println!("DSH's stored session holds:");
    for (call, result) in record.tool_calls().iter().zip(record.tool_results()) {
        let outcome = if result.is_error { "error" } else { "ok" };
        println!("  {}  {:<5}  {outcome}", call.id, call.name);
    }
    println!("{} holds {:?}", tour::FILE, dsh.read(tour::FILE));
    dsh.assert_no_processes();
    println!("No process was left behind.");
}

/// Prints the result that the model has just been sent, and the call that it makes next.
fn show_step(request: &Request) {
    if let Some(result) = request.new_result() {
        let is_clock =
            |line: &&str| line.starts_with("Created At") || line.starts_with("Completed At");
        for line in result.lines().skip_while(is_clock).filter(|line| !line.is_empty()) {
            println!("   | {line}");
        }
        println!();
    }
    let done = request.results().len();
    if let Some((tool, arguments)) = tour::calls().get(done) {
        println!("{}. The model calls {tool} {arguments}, and reads:", done + 1);
    }
}
