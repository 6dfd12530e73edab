//! The run that `cargo xtask demo` shows.

use testkit::{
    Shape,
    tour::{self, Tour},
};

crate::on_both_shapes!(dsh_runs_the_tools);

fn dsh_runs_the_tools(shape: Shape) {
    let Tour { run, dsh, engine } = tour::run(shape, |_| {});
    assert_eq!(run.answer(), tour::ANSWER);
    assert_eq!(dsh.read(tour::FILE), tour::CONTENT);

    let record = dsh.record();
    let (calls, results) = (record.tool_calls(), record.tool_results());
    let made: Vec<_> = calls.iter().map(|call| (&*call.name, call.arguments.clone())).collect();
    assert_eq!(made, tour::calls());
    let failed: Vec<_> = results.iter().map(|result| result.is_error).collect();
    assert_eq!(failed, [false, false, false, true]);
    assert!(results[1].text.contains(tour::CONTENT.trim_end()), "{results:?}");
    assert!(results[2].text.contains(tour::CONTENT.trim_end()), "{results:?}");
    assert!(results[3].text.contains("requires approval"), "{results:?}");

    let request = engine.last_request();
    assert_eq!(request.results().len(), calls.len());
    for ((call, result), read) in calls.iter().zip(&results).zip(request.results()) {
        assert!(call.id.starts_with("acp_"), "{call:?}");
        assert_eq!(call.id, result.id);
        assert!(read.contains(result.text.trim_end()), "the model read {read:?} for {result:?}");
    }
    dsh.assert_no_processes();
    assert_eq!(dsh.outbound_requests(), [""; 0]);
}
