//! The agent's two kinds of request, and the replies that they take.

use dsh_turn::agent::{Action, Answer, Choice, Question};
use serde_json::{Map, Value};

use crate::permission;

/// Beside the field `q1`, the CLI has `q1_other` for an answer in the person's own words.
const OWN_WORDS: &str = "_other";
/// The id of the question that stands for a form with no fields.
const WHOLE_FORM: &str = "(form)";
const YES: &str = "Yes";

/// The server's question, whose answers are the options of a permission request.
pub(super) fn question(request: &Value) -> Action {
    let options = request["options"].as_array().into_iter().flatten();
    Action::Questions(vec![Question {
        id: "q1".to_owned(),
        text: request["toolCall"]["title"].as_str().unwrap_or("?").to_owned(),
        options: options.filter_map(|it| Some(it["name"].as_str()?.to_owned())).collect(),
        takes_several: false,
        takes_text: false,
    }])
}

/// The option of a permission request that stands for `answer`. `None` cancels, which denies.
pub fn option_for<'a>(request: &'a Value, answer: &Answer) -> Option<&'a str> {
    let options = &request["options"];
    match answer {
        Answer::Granted => permission::option(options, "allow_once"),
        Answer::Refused => permission::option(options, "reject_once"),
        Answer::Chosen(choices) => {
            let label = choices.first()?.selected.first()?;
            options.as_array()?.iter().find(|it| it["name"] == **label)?["optionId"].as_str()
        }
        Answer::Unanswered => None,
    }
}

/// The questions of an elicitation. One with no fields is its message, with a yes and a no.
pub(super) fn form(request: &Value) -> Action {
    let fields = &request["requestedSchema"]["properties"];
    let is_question = |(id, _): &(&String, &Value)| {
        id.strip_suffix(OWN_WORDS).is_none_or(|question| fields[question].is_null())
    };
    let question = |(id, field): (&String, &Value)| {
        let title = [&field["title"], &field["description"], &request["message"]];
        let options: Vec<_> = options(field).into_iter().map(|(label, _)| label).collect();
        Question {
            id: id.clone(),
            text: title.iter().find_map(|it| it.as_str()).unwrap_or(id).to_owned(),
            takes_several: field["type"] == "array",
            takes_text: options.is_empty() || !fields[format!("{id}{OWN_WORDS}")].is_null(),
            options,
        }
    };
    let questions = fields.as_object().into_iter().flatten().filter(is_question).map(question);
    let mut questions = Vec::from_iter(questions);
    if questions.is_empty() {
        questions.push(Question {
            id: WHOLE_FORM.to_owned(),
            text: request["message"].as_str().unwrap_or("?").to_owned(),
            options: vec![YES.to_owned(), "No".to_owned()],
            takes_several: false,
            takes_text: false,
        });
    }
    Action::Questions(questions)
}

/// Each label with its value.
fn options(field: &Value) -> Vec<(String, Value)> {
    let field = if field["type"] == "array" { &field["items"] } else { field };
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let listed = |name| field[name].as_array().into_iter().flatten();
    let titled = listed("oneOf").chain(listed("anyOf"));
    let titled =
        titled.map(|it| (plain(it.get("title").unwrap_or(&it["const"])), it["const"].clone()));
    let flags = [true, false].map(Value::from).into_iter().filter(|_| field["type"] == "boolean");
    titled.chain(listed("enum").cloned().chain(flags).map(|it| (plain(&it), it))).collect()
}

/// The content with which to accept an elicitation. `None` declines it.
pub fn content_for(request: &Value, answer: &Answer) -> Option<Map<String, Value>> {
    let Answer::Chosen(choices) = answer else { return None };
    if let Some(choice) = choices.iter().find(|choice| choice.id == WHOLE_FORM) {
        return (choice.selected == [YES]).then(Map::new);
    }
    let (fields, mut content) = (&request["requestedSchema"]["properties"], Map::new());
    for Choice { id, selected, custom } in choices {
        let options = options(&fields[id]);
        let key_of_text = if options.is_empty() { id.clone() } else { format!("{id}{OWN_WORDS}") };
        let mut values = options.into_iter().filter(|it| selected.contains(&it.0)).map(|it| it.1);
        let value = match fields[id]["type"] == "array" {
            true => Some(values.collect()).filter(|_| !selected.is_empty()),
            false => values.next(),
        };
        content.extend(value.map(|value| (id.clone(), value)));
        content.extend(custom.clone().map(|text| (key_of_text, text.into())));
    }
    Some(content).filter(|content| !content.is_empty())
}

#[test]
fn a_form_takes_values_by_their_labels_and_own_words_beside_them() {
    use serde_json::json;

    let colours = json!([{"const": "1", "title": "Red"}, {"const": "2", "title": "Blue"}]);
    let request = json!({"message": "Say", "requestedSchema": {"properties": {
        "q1": {"type": "string", "title": "Which?", "oneOf": colours},
        "q1_other": {"type": "string"},
        "q2": {"type": "array", "items": {"anyOf": colours}},
        "sure": {"type": "boolean"},
        "name": {"type": "string"},
    }}});
    let Action::Questions(questions) = form(&request) else { panic!("no questions") };
    let read: Vec<_> =
        questions.iter().map(|it| (&*it.text, it.takes_several, it.takes_text)).collect();
    assert_eq!(
        read,
        [
            ("Which?", false, true),
            ("Say", true, false),
            ("Say", false, false),
            ("Say", false, true)
        ]
    );

    let answer = json!({"chosen": [
        {"id": "q1", "custom": "Green"}, {"id": "q2", "selected": ["Blue", "Red"]},
        {"id": "sure", "selected": ["true"]}, {"id": "name", "custom": "Ada"},
    ]});
    let content = content_for(&request, &serde_json::from_value(answer).unwrap());
    assert_eq!(
        json!(content),
        json!({"q1_other": "Green", "q2": ["1", "2"], "sure": true, "name": "Ada"})
    );
}
