//! Where the plugin is DSH's default model. It is so only where the account can serve.

use dsh_turn::{Text, command_line, text};

use super::Settings;

impl Settings {
    /// Whether a profile with no page begins on our model. A wrong setting or a missing key leaves
    /// it so, since the user meant that, and the turn's error names the cure.
    pub fn may_be_default(&self) -> bool {
        self.question().is_none()
    }

    /// For a headless run that is on DSH's own model only because nothing has been chosen yet.
    pub fn unchosen_hint(&self) -> Option<Text> {
        (!self.may_be_default() && !self.allows_only_the_agent()).then(|| {
            text!(
                "No account has been chosen, so DSH uses its own default model. To use \
                 Antigravity, run `{0} login`.",
                "尚未选择账号，因此 DSH 使用它自己的默认模型。要使用 Antigravity，请运行 `{0} login`。",
                command_line::get()
            )
        })
    }

    /// Which defaults these settings change, in the profiles that have the plugin.
    pub fn defaults_notice(&self) -> Text {
        if self.may_be_default() {
            text!(
                "Antigravity is the default model in the web UI, headless runs and editors, unless \
                 you have picked another there.",
                "在网页界面、headless 运行和编辑器中，Antigravity 是默认模型，除非你在那里另选了模型。"
            )
        } else if self.allows_only_the_agent() {
            text!(
                "New conversations in the web UI begin in the mode Antigravity agent, unless you have \
                 picked another mode or provider there. Its other modes, headless runs and editors keep DSH's own default model.",
                "网页界面中的新对话从 Antigravity 智能体模式开始，除非你在那里另选了模式或提供方。其他模式、headless 运行和编辑器仍使用 DSH 自己的默认模型。"
            )
        } else {
            text!(
                "The web UI begins on Antigravity, and asks for the account. Until one is chosen, \
                 headless runs and editors keep DSH's own default model.",
                "网页界面默认使用 Antigravity，并会询问账号。在选择账号之前，headless 运行和编辑器仍使用 DSH 自己的默认模型。"
            )
        }
    }
}
