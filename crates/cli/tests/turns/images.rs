//! Images arrive once, where they belong, or are said to be missing.

use serde_json::json;
use testkit::dsh::text;
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::{Action, Entry, Script, step};
use testkit::{PNG, assert_says};

use crate::{OK, Rig, bash, side_call};

fn images_held(rig: &Rig) -> usize {
    let count = |entry: &Entry| match entry {
        Entry::User { images, .. } => images.len(),
        Entry::Result(result) => result.images.len(),
        _ => 0,
    };
    rig.last_model_call().history.iter().map(count).sum()
}

#[test]
fn images_of_messages_and_results_are_held_once_also_after_a_rebuild() {
    for rig in Rig::on_both_shapes(Script::new().once("compare", [bash("screenshot")])) {
        let (sidecar, mut chat) = rig.open();
        let [mine, tools] = ["mine", "tools"].map(|id| sidecar.attach(id, "image/png", PNG));
        let asked =
            chat.say_blocks(vec![text("compare"), mine, text("with the screen")]).run(&sidecar);
        assert!(
            rig.last_prompt()
                .contains("compare\n[Attached image 1 belongs here.]\nwith the screen")
        );
        chat.give_result(&asked, "").messages.last_mut().unwrap()["content"] = json!([tools]);
        chat.run(&sidecar).said();
        chat.ask(&sidecar, "again").said();
        assert_eq!((images_held(&rig), rig.counts()[1]), (2, 1));

        chat.options["sessionId"] = "fork".into();
        chat.ask(&sidecar, "once more").said();
        assert_eq!((images_held(&rig), rig.held("[Attached image 2 belongs here.]")), (2, 1));
    }
}

#[test]
fn an_image_that_cannot_be_sent_is_said_to_be_missing() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open();
    let [mut huge, mut offloaded] = ["a", "c"].map(|id| sidecar.attach(id, "image/png", PNG));
    huge["attachment"]["bytes"] = 33_000_000.into();
    offloaded["offloaded"] = true.into();
    let tiff = sidecar.attach("d", "image/tiff", PNG);
    let answer = chat.say_blocks(vec![huge, offloaded, tiff]).run(&sidecar);
    assert_says(&answer.reasoning, &["image no. 1: it is over", "image no. 2: it is not"]);
    let reasons = ["over the limit of 14 MB", "to save context", "not a PNG"];
    assert_eq!((reasons.map(|reason| rig.held(reason)), images_held(&rig)), ([1; 3], 0));
}

#[test]
fn a_server_that_announces_no_images_gets_none() {
    let announced =
        json!({"protocolVersion": 1, "agentCapabilities": {"mcpCapabilities": {"http": true}}});
    let rig = Rig::new(Script::new().intercept("initialize", None, Action::Reply(announced)));
    let (sidecar, mut chat) = rig.open();
    chat.say_blocks(vec![sidecar.attach("a", "image/png", PNG)]).run(&sidecar).said();
    assert_eq!((rig.held("takes no images"), images_held(&rig)), (1, 0));
}

#[test]
fn an_image_that_google_refuses_fails_one_turn_and_nothing_later() {
    let refusal =
        "Unable to process input image. Please retry or report in https://example.com/help";
    let rig = Rig::new(
        Script::new().on("[Attached", [step::api_error(400, "INVALID_ARGUMENT", refusal)]),
    );
    let (sidecar, mut chat) = rig.open();
    let image = sidecar.attach("a", "image/png", PNG);
    let answer = chat.say_blocks(vec![image.clone()]).run(&sidecar);
    assert_eq!((answer.failure().0, &*answer.text), ("ACP_API_ERROR", ""));

    let assert_goes_without = |chat: &mut Chat, sidecar: &Sidecar| {
        assert_eq!(chat.run(sidecar).said(), OK);
        assert_eq!((rig.held("could not be read"), images_held(&rig)), (1, 0));
    };
    let mut after_restart = chat.clone();
    assert_goes_without(chat.say("never mind"), &sidecar);
    assert_goes_without(&mut side_call(&chat, "compaction"), &sidecar);
    sidecar.close();

    let (sidecar, _) = rig.open();
    sidecar.attach("a", "image/png", PNG);
    assert_goes_without(after_restart.say("never mind"), &sidecar);

    // The refusal may have been a passing one, so an image that is attached again is tried.
    rig.sim.set(Script::new());
    assert_eq!(after_restart.say_blocks(vec![image]).run(&sidecar).said(), OK);
    assert_eq!(images_held(&rig), 1);
}

#[test]
fn an_image_that_dsh_cannot_read_fails_its_turn_and_is_read_when_it_is_attached_again() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open();
    let mut image = sidecar.attach("other", "image/png", PNG);
    image["attachment"]["attachmentId"] = "late".into();
    let answer = chat.say_blocks(vec![image]).run(&sidecar);
    assert_says(answer.failure().1, &["could not read an image"]);
    assert_eq!(rig.sim.log().model_calls().len(), 0);
    chat.say_blocks(vec![sidecar.attach("late", "image/png", PNG)]).run(&sidecar).said();
    assert!(images_held(&rig) >= 1);
}
