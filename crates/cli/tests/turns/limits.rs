//! What users really bring fits; past a limit comes a refusal that names it.

use serde_json::{Value, json};
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::{Entry, Script, step};

use crate::{BINARY, OK, Rig};

fn tools(count: usize) -> Value {
    (0..count).map(|n| json!({"name": format!("t{n}"), "description": "d".repeat(1_000)})).collect()
}

/// The sidecar and its server may each have 256 MiB of data.
#[cfg(target_os = "linux")]
fn capped(rig: &Rig) -> Sidecar {
    let mut command = rig.command("sh");
    command.args(["-c", r#"ulimit -d 262144 && exec "$@""#, "sh", BINARY]);
    Sidecar::start(command, json!({}))
}

#[cfg(not(target_os = "linux"))]
fn capped(rig: &Rig) -> Sidecar {
    Sidecar::start(rig.command(BINARY), json!({}))
}

#[test]
fn five_hundred_tools_fit_and_a_thousand_and_one_do_not() {
    for rig in
        Rig::on_both_shapes(Script::new().once("use the last", [step::call("t499", json!({}))]))
    {
        let (sidecar, mut chat) = (capped(&rig), Chat::new("main"));
        chat.options["tools"] = tools(1_001);
        let answer = chat.ask(&sidecar, "use the last");
        assert!(answer.failure().1.contains("the limit is 1000"), "{answer:?}");
        chat.options["tools"] = tools(500);
        assert_eq!(chat.run(&sidecar).call()["name"], "t499");
    }
}

#[test]
fn a_13_mb_image_fits() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open();
    let image = sidecar.attach("photo", "image/png", &vec![7; 13_000_002]);
    assert_eq!(chat.say_blocks(vec![image]).run(&sidecar).said(), OK);
    let Entry::User { images, .. } = rig.last_model_call().history.remove(0) else {
        panic!("a prompt")
    };
    assert_eq!(images[0].data.len(), 13_000_002 / 3 * 4);
}

#[test]
fn a_request_past_the_frame_or_nesting_limit_is_refused_and_the_next_works() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = (capped(&rig), Chat::new("main"));
    let huge = format!(r#"{{"system":"{}"}}"#, "x".repeat(300 << 20));
    let refusal = sidecar.generate(huge).refusal();
    assert!(refusal.contains("limit") && refusal.contains("67108864"), "{refusal}");

    let deep = format!(
        r#"{{"tools":[{{"parameters":{{"a":{}{}}}}}]}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let refusal = sidecar.generate(deep).refusal();
    assert!(refusal.contains("recursion limit"), "{refusal}");
    assert_eq!(chat.ask(&sidecar, "hello").said(), OK);
}
