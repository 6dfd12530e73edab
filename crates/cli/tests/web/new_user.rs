//! From nothing to an answer with the page alone: no file is edited and no terminal used.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::LazyLock;

use serde_json::json;
use testkit::assert_says;
use testkit::dsh::Dsh;
use testkit::sim::{Archive, Mirror, Sim, browse, step};

use crate::browser::{Browser, PHONE, WIDE};
use crate::ui::{COMPOSER, DOCK, PILL, button, field};
use crate::{script, with_quiet_sign_in};

static ARCHIVE: LazyLock<Archive> = LazyLock::new(|| Archive::build().unwrap());

fn without_server(sim: &Sim, mirror: &Mirror) -> Dsh {
    Dsh::new()
        .with_settings(with_quiet_sign_in(json!({})))
        .with_env("SIM_SCRIPT", sim.script_path())
        .with_env("AGY_ACP_DOWNLOAD_URL", mirror.url())
        .with_env("AGY_ACP_DOWNLOAD_SHA256", &ARCHIVE.sha256)
}

/// The address of a proxy that grants each tunnel, and carries nothing through it.
fn willing_proxy() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        }
    });
    address
}

fn choose_method(page: &mut Browser, name: &str) {
    page.click(&format!("role=radio[name=/^{name}/]"));
}

/// Leaves the settings, is answered, and comes back. Returns how the server was signed in.
fn converse(page: &mut Browser, sim: &Sim, word: &str) -> String {
    page.close_settings();
    page.send(&format!("Say {word}"));
    page.see_text(&format!("Answer {word}"));
    page.open_settings("Antigravity");
    format!("{:?}", sim.log().messages("authenticate").pop().unwrap())
}

fn given(sim: &Sim, variable: &str) -> Option<String> {
    sim.log().launches().pop().unwrap().env.remove(variable)
}

/// The status and the body with which the page's route answers. `cookie` is `include` or `omit`.
fn fetch_state(page: &mut Browser, cookie: &str) -> String {
    let body = json!({"intent": "state"}).to_string();
    let request = json!({"method": "POST", "credentials": cookie, "body": body});
    let fetch = format!(
        "fetch('api/antigravity', {request}).then(async (it) => `${{it.status}} ${{await it.text()}}`)"
    );
    serde_json::from_value(page.call("", "evaluate", json!([fetch]))).unwrap()
}

#[test]
fn the_settings_page_sets_a_proxy_downloads_and_signs_in_by_each_method() {
    let words = ["one", "two", "three", "four"];
    let script = words.into_iter().fold(script(), |script, word| {
        script.once(&format!("Say {word}"), [step::text(format!("Answer {word}"))])
    });
    let (sim, mirror) = (Sim::new(script.signed_out()), Mirror::held(&ARCHIVE));
    let dsh = without_server(&sim, &mirror);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    assert!(fetch_state(&mut page, "omit").starts_with("401 "));

    page.open_settings("Models");
    page.see("role=dialog >> text=Not signed in");
    page.resize(PHONE);
    page.see_whole(&button("Antigravity settings"));
    page.resize(WIDE);
    page.portray("models-card");
    page.click(&button("Antigravity settings"));
    page.see_text("Not downloaded yet");
    page.see_text("Google has said that a personal sign-in");
    page.portray("page-new");

    page.fill(&field("Proxy"), "127.0.0.1:1");
    page.click(&button("Test the connection"));
    page.see("role=alert >> text=/proxy/i");
    page.enter("Proxy", "socks5://127.0.0.1:1080");
    page.see("role=alert >> text=SOCKS proxy");
    page.portray("page-refused");
    let proxy = willing_proxy();
    page.fill(&field("Proxy"), &proxy);
    page.click(&button("Test the connection"));
    page.see_text("The proxy opens a way to Google");
    page.enter("Proxy", &proxy);
    page.see_text("Saved.");
    assert_eq!((mirror.requests(), sim.log().launches().len()), (0, 0));

    page.click(&button("Download"));
    page.see(r#"role=progressbar[name="Downloading Google's server"]"#);
    page.portray("page-download");
    page.click(&format!("role=dialog >> {}", button("Cancel")));
    page.see_none("role=progressbar");
    page.click(&button("Download"));
    page.see_text("Downloading Google's server");
    mirror.release();
    page.see_text("Installed; starts when needed");

    page.click(&button("Sign in"));
    let link = page.sign_in_link();
    page.portray("page-sign-in");
    browse(&link).unwrap();
    page.see_text("Signed in: Personal Google account");
    assert_says(&converse(&mut page, &sim, "one"), &["oauth-personal"]);
    assert_eq!(given(&sim, "HTTPS_PROXY"), Some(format!("http://{proxy}")));
    page.see_text("87% left");
    assert_says(&page.see("role=dialog"), &["Google AI Pro", "Gemini 3.1 Pro", "which account"]);
    page.portray("page");

    page.click(&button("Run doctor"));
    page.see_text("Doctor found nothing wrong.");
    page.click(&button("Copy the report"));
    page.see_text("Copied.");
    let report = page.call("", "evaluate", json!(["navigator.clipboard.readText()"]));
    assert_says(report.as_str().unwrap(), &["- Plugin: ", "`proxy` is set"]);
    page.portray("page-doctor");
    page.click("text=All other settings");
    page.fill(&field("Wait for a silent model"), "soon");
    page.resize(PHONE);
    page.call(&field("Server program"), "press", json!(["Enter"]));
    page.see_whole("role=alert >> text=accepts a whole number");
    page.resize(WIDE);
    page.portray("page-other-settings");
    // The first key ends the refusal, which must not fold the form.
    let wait = field("Wait for a silent model");
    page.fill(&wait, "");
    page.call(&wait, "pressSequentially", json!(["600000"]));
    page.see(r#"input[value="600000"]:focus"#);

    page.click(&format!("role=dialog >> {}", button("Discard")));
    page.click(&button("Sign out"));
    page.see_text("Not signed in");
    page.see_text("Known once you have signed in");
    let signed_out = page.see("role=dialog");
    assert!(!signed_out.contains("Gemini 3.1") && !signed_out.contains("87%"), "{signed_out}");

    choose_method(&mut page, "Gemini Enterprise");
    page.fill(&field("Google Cloud project"), "mine");
    page.enter("Location", "global");
    page.see_text("Saved.");
    page.click(&button("Sign in"));
    browse(&page.sign_in_link()).unwrap();
    page.see_text("Signed in: Gemini Enterprise");
    assert_says(&converse(&mut page, &sim, "two"), &["oauth-business"]);

    choose_method(&mut page, "Google Cloud");
    page.click(&button("Save"));
    page.see_text("Google Cloud: each message is billed to the project");
    assert_says(&converse(&mut page, &sim, "three"), &["agent-platform"]);

    choose_method(&mut page, "Gemini API key");
    page.see(r#"role=link[name="Get a key"]"#);
    page.enter("API key", "typed-key-4b4b");
    page.see_text("a key is set");
    page.portray("page-key");
    assert_says(&converse(&mut page, &sim, "four"), &["gemini-api-key"]);
    assert_eq!(given(&sim, "GEMINI_API_KEY").unwrap(), "4b4b");
    let state = fetch_state(&mut page, "include");
    assert!(state.contains("savedKeys") && !state.contains("4b4b"), "{state}");

    // Once the key is removed, nothing is billed to it.
    page.click(&button("Remove the key"));
    page.see_text("no key is set");
    page.close_settings();
    page.send("Say five");
    page.see(&format!("{DOCK} >> text=check the key"));
    page.see_none(PILL);
    page.portray("no-key");

    drop((page, web));
    dsh.assert_no_processes();
}

#[test]
fn a_first_message_in_chinese_shows_each_step_and_outlasts_a_change_of_method() {
    let busy = "Error 503, Message: <b>Busy</b>";
    let steps = [step::retry("4s", busy), step::wait_for("seen"), step::text("你好呀")];
    let sim = Sim::new(script().on("你好", steps).signed_out());
    let mirror = Mirror::held(&ARCHIVE);
    let dsh = without_server(&sim, &mirror);
    let web = dsh.web();
    let mut page = Browser::open(&dsh, &web.url, "zh-CN");
    page.click(&button("继续"));
    page.see_none("role=dialog");
    page.see_text("Antigravity 默认模型");
    page.click(&button("标准模式"));
    let mode = page.see("role=menuitem[name=/^Antigravity 智能体/]");
    assert!(mode.contains("审批每一步") && !mode.contains("approves"), "{mode}");
    page.call("role=menu", "press", json!(["Escape"]));
    page.see_none("role=menu");
    page.fill(COMPOSER, "你好");
    page.call(COMPOSER, "press", json!(["Enter"]));

    page.see(&format!("{DOCK} >> role=progressbar[name=/正在下载/]"));
    page.portray("download");
    mirror.release();
    page.see_text("使用 Google 登录");
    page.portray("first-sign-in");

    // By the keyboard, on a phone's screen.
    page.resize(PHONE);
    page.call(&button("Antigravity 设置"), "press", json!(["Enter"]));
    page.see("role=dialog >> text=未登录");
    let overflow = "const it = document.querySelector('dialog'); it.scrollWidth - it.clientWidth";
    assert_eq!(page.call("", "evaluate", json!([overflow])), 0);
    page.portray("page-signed-out");
    page.call("role=radio[name=/^Gemini Enterprise/]", "press", json!(["ArrowDown"]));
    page.enter("API 密钥", "two words");
    page.see("role=alert >> text=请粘贴完整的密钥");
    page.enter("API 密钥", "typed-key-5c5c");
    page.see_text("已设置密钥");
    page.portray("page-new-key");
    page.call(&field("API 密钥"), "press", json!(["Escape"]));
    page.see_none("role=dialog");
    page.resize(WIDE);

    page.see(&format!("{DOCK} >> text=4 秒后重试"));
    assert_says(&page.see(DOCK), &["<b>Busy</b>"]);
    page.portray("retry");
    sim.open_gate("seen");
    page.see_text("你好呀");
    page.see_none(DOCK);
    assert_eq!(given(&sim, "GEMINI_API_KEY").unwrap(), "5c5c");

    drop((page, web));
    dsh.assert_no_processes();
}
