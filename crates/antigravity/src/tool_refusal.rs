//! Google's refusals of the tools that a request declares.
//!
//! Each backend words them in its own way. What they share is their subject: they point into the
//! request's list of tools, name one of ours, or speak of a tool's definition. A refusal of a tool
//! call in the history has another subject, and another cure.

use dsh_turn::tool_names::published_names_in;

use super::contains_any;

/// Whether `said`, which came with `http_status` or with none, refuses the declared tools.
pub(crate) fn is_one(said: &str, http_status: u16) -> bool {
    // `function_declarations`, `FunctionDeclaration` and `function declarations` are one word.
    let letters = said.to_lowercase().replace(['_', '-', ' '], "");
    let says = |words: &[&str]| contains_any(&letters, words);
    let is_about_the_history = says(&[
        "contents[",
        "messages[",
        "functioncall",
        "functionresponse",
        "toolcall",
        "tooluse",
        "toolresult",
    ]);
    // A request has no schema but its tools'.
    let is_about_a_definition = says(&["schema", "toolname", "functionname"])
        || says(&["tool", "function"]) && says(&["definition", "declar", "parameter"]);
    let is_about_the_list = says(&["tools[", "tools:", "manytools", "numberoftools"]);
    let names_a_tool = published_names_in(said).next().is_some() || place(said).is_some();
    matches!(http_status, 0 | 400 | 413 | 422)
        && (says(&["functiondeclaration"])
            || !is_about_the_history
                && (is_about_a_definition || is_about_the_list || names_a_tool))
}

/// The place of the refused tool among ours in order of name, if `said` points at one.
pub(crate) fn place(said: &str) -> Option<usize> {
    let index = |label: &str| {
        let rests = said.split(label).skip(1);
        rests.filter_map(|it| it.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()).next()
    };
    // One backend declares all functions as one tool, and others each as a tool of its own.
    let place = match index("eclarations[") {
        Some(function) => usize::max(function, index("tools[").unwrap_or(0)),
        None => index("tools.")?,
    };
    // The engine sorts its `list_resources` before ours.
    Some(place.saturating_sub(1))
}
