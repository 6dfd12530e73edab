//! The parts of DSH's web UI that the tests use.

use serde_json::json;
use testkit::dsh::{Dsh, Web};

use crate::browser::Browser;

pub(crate) const PICKER: &str = "role=button[name=/^Select model, current/]";
pub(crate) const STOP: &str = r#"role=button[name="Stop generating"]"#;
pub(crate) const SIGN_IN: &str = r#"role=group[name="Sign in with Google"]"#;
/// Our panel above the composer.
pub(crate) const DOCK: &str = r#"role=region[name="Google Antigravity"]"#;
pub(crate) const RESULT: &str = r#"role=group[name="/antigravity"]"#;
pub(crate) const PILL: &str = "role=button[name=/^Quota: /]";
pub(crate) const COMPOSER: &str = "[contenteditable=true]";

impl Browser {
    /// Opens the start page, past the notice that DSH shows once.
    pub(crate) fn visit(dsh: &Dsh, web: &Web) -> Self {
        let mut page = Self::open(dsh, &web.url, "en-US");
        page.click(&button("Continue"));
        page.see_none("role=dialog");
        page.wait_until_loaded();
        page
    }

    #[track_caller]
    pub(crate) fn reload(&mut self) {
        self.call("", "reload", json!([]));
        self.wait_until_loaded();
    }

    /// Waits until DSH has opened a conversation, since that closes any dialog.
    #[track_caller]
    pub(crate) fn wait_until_loaded(&mut self) {
        self.see("role=treeitem[selected]");
        self.see(PICKER);
    }

    /// Opens a page of DSH's settings.
    #[track_caller]
    pub(crate) fn open_settings(&mut self, name: &str) {
        self.click(&button("Account menu"));
        self.click(r#"role=menuitem[name="Settings"]"#);
        self.click(&format!("role=dialog >> {}", button(name)));
    }

    #[track_caller]
    pub(crate) fn close_settings(&mut self) {
        self.click(&format!("role=dialog >> {}", button("Close")));
        self.see_none("role=dialog");
    }

    /// Sends a message or a command, once the last turn is over.
    #[track_caller]
    pub(crate) fn send(&mut self, text: &str) {
        self.see_none(STOP);
        self.fill(COMPOSER, text);
        self.click(&button("Send message"));
    }

    #[track_caller]
    pub(crate) fn see_text(&mut self, text: &str) -> String {
        self.see(&format!("text={text}"))
    }

    /// Opens the picker's `Model` or `Effort` menu.
    #[track_caller]
    pub(crate) fn open_menu(&mut self, menu: &str) {
        self.click(PICKER);
        self.click(&format!("role=menuitem[name=/^{menu}/]"));
    }

    #[track_caller]
    pub(crate) fn pick(&mut self, menu: &str, choice: &str) {
        self.open_menu(menu);
        self.choose(choice);
    }

    /// Chooses in the menu that is open.
    #[track_caller]
    pub(crate) fn choose(&mut self, choice: &str) {
        self.click(&format!(r#"role=menuitemradio[name="{choice}"]"#));
        self.see_none("role=menu");
        self.see(&format!("{PICKER} >> text={choice}"));
    }

    /// The choices of the menu that is open.
    #[track_caller]
    pub(crate) fn choices(&mut self) -> Vec<String> {
        self.see("role=menuitemradio");
        serde_json::from_value(self.call("role=menuitemradio", "allInnerTexts", json!([]))).unwrap()
    }

    /// Opens each folded group of tool calls in the turns that are open, and then each card.
    pub(crate) fn unfold_tools(&mut self) {
        self.call("", "unfoldTools", json!([]));
    }

    #[track_caller]
    pub(crate) fn sign_in_link(&mut self) -> String {
        let link = self.call("a[href*='accounts.google.com']", "getAttribute", json!(["href"]));
        serde_json::from_value(link).unwrap()
    }

    /// Types into the field with that label, and presses Enter.
    #[track_caller]
    pub(crate) fn enter(&mut self, label: &str, text: &str) {
        self.fill(&field(label), text);
        self.call(&field(label), "press", json!(["Enter"]));
    }

    #[track_caller]
    pub(crate) fn dismiss_dock(&mut self) {
        self.click(&format!("{DOCK} >> {}", button("Dismiss")));
        self.see_none(DOCK);
    }
}

pub(crate) fn button(name: &str) -> String {
    format!(r#"role=button[name="{name}"]"#)
}

pub(crate) fn field(label: &str) -> String {
    format!(r#"role=textbox[name="{label}"]"#)
}
