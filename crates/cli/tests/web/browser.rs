//! Chromium on one page. Elements are named by Playwright's selectors, and every action waits.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use testkit::dsh::Dsh;
use testkit::tools;

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/browser.mjs");
const SCREENSHOTS: &str = "WEB_SCREENSHOTS";
/// What the driver reads of our environment; see `docs/testing.md`.
const OPTIONS: [&str; 3] = [SCREENSHOTS, "WEB_LAG_MS", "WEB_LATENCY_MS"];
pub(crate) const WIDE: u32 = 1180;
pub(crate) const PHONE: u32 = 390;

pub(crate) struct Browser {
    driver: Child,
    replies: BufReader<ChildStdout>,
}

impl Browser {
    pub(crate) fn open(dsh: &Dsh, url: &str, locale: &str) -> Self {
        let mut node = dsh.command("node");
        node.arg(DRIVER).arg(tools::node_modules()).arg(tools::chromium()).args([url, locale]);
        node.arg(testkit::patience().as_millis().to_string());
        node.envs(OPTIONS.iter().filter_map(|it| Some((it, std::env::var_os(it)?))));
        let mut driver = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(driver.stdout.take().unwrap()), driver }
    }

    #[track_caller]
    pub(crate) fn click(&mut self, selector: &str) {
        self.call(selector, "click", json!([]));
    }

    #[track_caller]
    pub(crate) fn fill(&mut self, selector: &str, text: &str) {
        self.call(selector, "fill", json!([text]));
    }

    /// Waits until such an element is visible, and returns the text of the last one.
    #[track_caller]
    pub(crate) fn see(&mut self, selector: &str) -> String {
        let last = format!("{selector} >> visible=true >> nth=-1");
        serde_json::from_value(self.call(&last, "innerText", json!([]))).unwrap()
    }

    /// Waits until no such element is visible.
    #[track_caller]
    pub(crate) fn see_none(&mut self, selector: &str) {
        let first = format!("{selector} >> visible=true >> nth=0");
        self.call(&first, "waitFor", json!([{"state": "detached"}]));
    }

    /// Waits until no part of the element is cut off or scrolled away.
    #[track_caller]
    pub(crate) fn see_whole(&mut self, selector: &str) {
        self.call(selector, "showsWhole", json!([]));
    }

    /// Keeps the page's requests from leaving until `act` is done, as a slow link would.
    pub(crate) fn with_requests_held(&mut self, act: impl FnOnce(&mut Self)) {
        let hold = "{
            const send = fetch;
            const gate = new Promise((open) => (window.openGate = open));
            window.fetch = (...request) => gate.then(() => send(...request));
        }; null";
        self.call("", "evaluate", json!([hold]));
        act(self);
        self.call("", "evaluate", json!(["openGate()"]));
    }

    /// If `WEB_SCREENSHOTS` names a folder, saves the page there in each language: light, dark and
    /// on a phone.
    pub(crate) fn portray(&mut self, name: &str) {
        let Some(folder) = std::env::var_os(SCREENSHOTS) else { return };
        let own = self.call("", "evaluate", json!(["dshLocale.getSnapshot().active"]));
        for language in if own == "en" { ["zh", "en"] } else { ["en", "zh"] } {
            self.call("", "evaluate", json!([format!("void dshLocale.setLocale('{language}')")]));
            for (look, scheme, width) in
                [("dark", "dark", WIDE), ("phone", "light", PHONE), ("light", "light", WIDE)]
            {
                self.call("", "emulateMedia", json!([{"colorScheme": scheme}]));
                self.resize(width);
                self.call("", "waitForTimeout", json!([300]));
                let path = Path::new(&folder).join(format!("{name}-{language}-{look}.png"));
                self.call("body", "screenshot", json!([{"path": path, "animations": "disabled"}]));
            }
        }
    }

    /// Goes to the other of two tabs, and opens it the first time.
    pub(crate) fn switch_tab(&mut self) {
        self.call("", "switchTab", json!([]));
    }

    /// What the page has asked to have confirmed. Each got a yes.
    pub(crate) fn confirmations(&mut self) -> Vec<String> {
        serde_json::from_value(self.call("", "confirmations", json!([]))).unwrap()
    }

    pub(crate) fn resize(&mut self, width: u32) {
        // A phone's browser leaves a page no more, between its bars.
        let height = if width == PHONE { 660 } else { 860 };
        self.call("", "setViewportSize", json!([{"width": width, "height": height}]));
    }

    /// Any method of a locator, or with no selector of the page. A failure shows the page as a screen reader has it.
    #[track_caller]
    pub(crate) fn call(&mut self, selector: &str, method: &str, args: Value) -> Value {
        let call = json!({"selector": selector, "method": method, "args": args});
        writeln!(self.driver.stdin.as_ref().unwrap(), "{call}").unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let mut reply: Value = serde_json::from_str(&line).expect("Chromium runs");
        if let Some(error) = reply["error"].as_str() {
            panic!("{call} failed: {error}");
        }
        reply["result"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the driver's input, at which it closes Chromium.
        let _ = self.driver.wait();
    }
}
