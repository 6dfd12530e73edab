//! The parts of DSH's web UI that the tests use.

use serde_json::json;
use testkit::dsh::{Dsh, Web};

use crate::browser::Browser;

pub(crate) const PICKER: &str = "role=button[name=/^Select model, current/]";
pub(crate) const STOP: &str = r#"role=button[name="Stop generating"]"#;
pub(crate) const SIGN_IN_CARD: &str = r#"role=region[name="Sign in with Google"]"#;
pub(crate) const NOTICE_CARD: &str = r#"role=region[name="Google Antigravity"]"#;
const COMPOSER: &str = "[contenteditable=true]";

impl Browser {
    /// Opens the start page, past the notice that DSH shows once.
    pub(crate) fn visit(dsh: &Dsh, web: &Web) -> Self {
        let mut page = Self::open(dsh, &web.url);
        page.click(&button("Continue"));
        page.see_none("role=dialog");
        page.see(PICKER);
        page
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

    #[track_caller]
    pub(crate) fn type_in_card(&mut self, card: &str, text: &str) {
        self.fill(&format!("{card} >> role=textbox"), text);
        self.click(&format!("{card} >> {}", button("Submit")));
    }

    #[track_caller]
    pub(crate) fn dismiss_card(&mut self, card: &str) {
        self.click(&format!("{card} >> {}", button("Dismiss all questions")));
        self.see_none(card);
    }
}

pub(crate) fn button(name: &str) -> String {
    format!(r#"role=button[name="{name}"]"#)
}
