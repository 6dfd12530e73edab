//! What DSH makes of a call is what the model reads.

use serde_json::json;
use testkit::Shape;
use testkit::dsh::SHELL_TOOL;
use testkit::engine::Reply;

use crate::stage::{Stage, assert_agrees, deliver};

crate::on_both_shapes!(the_model_reads_what_dsh_made_of_each_call);

/// How the engine shows the model a result with `isError`.
const ERROR_MARK: &str = "Encountered error in step execution: ";

fn the_model_reads_what_dsh_made_of_each_call(shape: Shape) {
    let stage = Stage::new(shape).read_only();
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    let outcome = |call: Reply| {
        let request =
            stage.turn(&chat, &format!("Call {}.", stage.engine.requests().len()), [call]);
        (chat.events().tool_results().pop().unwrap(), request.new_result().unwrap().to_owned())
    };

    let escalation = json!({"command": "echo hi", "description": "Greet",
        "sandbox_permissions": "danger-full-access", "justification": "To be denied"});

    for (tool, arguments, cause) in [
        ("read", json!({}), "file_path"),
        ("read", json!({"file_path": 7}), "string"),
        ("write", json!({"file_path": "new.txt", "content": "x"}), "sandbox"),
        (SHELL_TOOL, escalation, "requires approval"),
    ] {
        let (result, read) = outcome(Reply::call(tool, arguments));
        assert!(result.is_error && result.text.contains(cause), "{result:?}");
        assert!(read.contains(&format!("{ERROR_MARK}{}", result.text)), "{read} for {result:?}");
    }
    assert!(!stage.dsh.workspace().join("new.txt").exists());

    // It has no parameters, and the engine must not pass on the ones that it adds for itself.
    let (result, read) = outcome(Reply::mcp_call("dsh_odd_name____49ef23a2", json!({})));
    assert_eq!((&*result.text, result.is_error), ("called with {}", false));
    assert!(read.ends_with("\ncalled with {}"), "{read}");
    assert_eq!(chat.events().tool_calls().pop().unwrap().name, "odd.name/工具");

    let calls = chat.events().tool_calls().len();
    let request = stage.turn(&chat, "Call what isn't there.", [Reply::call("teleport", json!({}))]);
    // An eager name that was never declared gets no further than the engine.
    let refusal =
        if shape == Shape::V1_3_0 { "Unknown tool `dsh_teleport`" } else { "unknown_tool" };
    assert_eq!(request.count(refusal), 1, "{request:?}");
    assert_eq!(chat.events().tool_calls().len(), calls);

    let both =
        stage.call_returning("the first of two").then(stage.call_returning("the second of two"));
    assert_agrees(&chat, &stage.turn(&chat, "Make two calls at once.", [both]));
    assert_eq!(chat.events().tool_calls().len(), calls + 2);

    // DSH adds a folder's instructions right after the result that touched it.
    stage.dsh.write("nested/AGENTS.md", "Always mind the gap.");
    stage.dsh.write("nested/a.txt", "nested text");
    let (_, read) = outcome(Reply::call("read", json!({"file_path": "nested/a.txt"})));
    assert!(read.contains("nested text") && read.contains("Always mind the gap."), "{read}");
    assert_agrees(&chat, &stage.engine.last_request());
    assert_eq!((stage.sessions_used(), stage.count("session/cancel")), (1, 0));
}

/// No call can end before all five have begun.
#[test]
fn five_calls_of_one_response_run_together() {
    let stage = Stage::new(Shape::V1_5_2);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    let files = [0, 1, 2, 3, 4].map(|number| format!("part{number}"));
    let calls = files.iter().map(|file| deliver(file)).reduce(Reply::then);
    stage.queue(calls.into_iter().chain([Reply::text("Done.")]));
    let turn = chat.start("Fetch all five.");
    files.iter().for_each(|file| stage.wait_for_tool(file));
    files.iter().for_each(|file| stage.dsh.write(file, format!("The text of {file}.")));
    assert_eq!(turn.wait().answer(), "Done.");

    let requests = stage.engine.requests();
    assert_eq!((requests.len(), stage.count("session/prompt")), (2, 1));
    assert_eq!(files.map(|file| stage.dsh.deliveries(&file)), [1; 5]);
    assert_agrees(&chat, &requests[1]);
}
