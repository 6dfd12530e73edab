//! A failure's words in agent mode, where the program may be the user's own, and where a message
//! that was sent must not be sent again.

use dsh_turn::conversation::{Damage, Fault};
use dsh_turn::failure::{Code, Failure, NextStep};
use dsh_turn::{Text, text};

use super::Program;

/// What ended a prompt.
pub fn of_turn(program: Program, Fault { failure, damage }: Fault) -> Failure {
    let failure = match (failure.code, damage) {
        // Provider mode's cures rewrite the history, which here is Google's.
        (Code::ContextWindowExceeded, _) | (_, Damage::Image) => {
            let text = text!(
                "Google refuses this conversation for its length or for an image in it. If that \
                 persists, begin a new one.",
                "Google 因为长度或其中的某张图片拒绝了这个对话。如果问题持续，请新建对话。"
            );
            Failure { code: Code::Api, text, ..failure }
        }
        // What Google says of a lost engine is that engine's log.
        (Code::Transport, Damage::Everything) => ended(program),
        _ => failure,
    };
    after_sending(program, failure)
}

/// For a failure that comes when the agent has the message, and may have acted on it.
pub fn after_sending(program: Program, failure: Failure) -> Failure {
    let Text { en, zh } = capitalised(program);
    let text = match failure.code {
        Code::Disconnected => ended(program).text,
        Code::Transport => text!(
            "{en} lost its connection to Google, or broke off the turn.",
            "{zh}与 Google 的连接中断，或中止了本轮。"
        ),
        Code::McpUnsupported => text!(
            "{en} could not start an MCP server. If it is one of DSH's, your next message goes \
             without it.",
            "{zh}无法启动一个 MCP 服务器。如果它是 DSH 中设置的，你的下一条消息将不再使用它。"
        ),
        Code::AuthRequired if program == Program::Server => text!(
            "Google refused the credentials. Check the API key, or run `/antigravity logout` and \
             sign in again.",
            "Google 拒绝了凭据。请检查 API 密钥，或运行 `/antigravity logout` 后重新登录。"
        ),
        _ => before_sending(program, failure.clone()).text,
    };
    let goes_on = failure.next_step.is_some()
        || matches!(failure.code, Code::Disconnected | Code::Transport | Code::EmptyResponse);
    Failure { text, next_step: goes_on.then_some(NextStep::GoOn), last_words: None, ..failure }
}

/// The shared code words its failures for the server, so those of the CLI are worded here.
pub fn before_sending(program: Program, failure: Failure) -> Failure {
    let text = match failure.code {
        _ if program == Program::Server => return failure,
        Code::AuthRequired => crate::cli::signed_out().text,
        Code::Disconnected => ended(program).text,
        Code::Timeout => text!(
            "Your Antigravity CLI did not answer in time. Check that `agy` works in a terminal.",
            "你的 Antigravity CLI 没有及时回应。请确认 `agy` 在终端中可以正常使用。"
        ),
        Code::SessionFailed | Code::McpUnsupported | Code::ToolCatalogInvalid => text!(
            "Your Antigravity CLI failed. Check that `agy` works in a terminal, with its MCP servers.",
            "你的 Antigravity CLI 出错了。请确认 `agy` 及其 MCP 服务器在终端中可以正常使用。"
        ),
        Code::Transport | Code::NetworkSetup => text!(
            "Your Antigravity CLI could not reach Google. Check your connection, and that `agy` \
             works in a terminal.",
            "你的 Antigravity CLI 连不上 Google。请检查网络，并确认 `agy` 在终端中可以正常使用。"
        ),
        Code::NoLongerSupported => text!(
            "Google no longer serves this model, or this version of your Antigravity CLI. Pick \
             another model, or run `agy update` in a terminal.",
            "Google 已不再提供这个模型，或不再支持这个版本的 Antigravity CLI。请换一个模型，或在终端运行 `agy update`。"
        ),
        Code::InvalidModel if failure.said.is_some() => text!(
            "Your Antigravity CLI can't use this model. Pick another.",
            "你的 Antigravity CLI 无法使用这个模型。请换一个。"
        ),
        Code::Ineligible => text!(
            "Google does not serve your Antigravity CLI's account, or its region. Run `agy` in a \
             terminal to see why.",
            "Google 不为你的 Antigravity CLI 的账号或所在地区提供服务。请在终端运行 `agy` 查看原因。"
        ),
        _ => return failure,
    };
    Failure { text, ..failure }
}

/// The plugin has ended the program, at the person's wish.
pub fn restarted(program: Program) -> Failure {
    let Text { en, zh } = capitalised(program);
    let cause = text!("{en} was stopped, which ended this turn.", "{zh}已被停止，本轮因此结束。");
    Failure::new(Code::Disconnected, cause).advising(NextStep::GoOn)
}

/// The conversation runs on `program`, and only the other one has the model `name`.
pub fn offered_by_the_other(program: Program, name: &str) -> Failure {
    let message = match program {
        Program::Server => text!(
            "{name} is offered only by your Antigravity CLI, and this conversation runs on Google's \
             server. Pick another model, or begin a new conversation in the mode Antigravity agent.",
            "{name} 只由你的 Antigravity CLI 提供，而这个对话运行在 Google 的服务端上。请换一个模型，或在 Antigravity 智能体模式下新建对话。"
        ),
        Program::Cli => text!(
            "{name} is offered only by Google's server, and this conversation runs on your \
             Antigravity CLI. Pick another model, or begin a new conversation in another mode.",
            "{name} 只由 Google 的服务端提供，而这个对话运行在你的 Antigravity CLI 上。请换一个模型，或在其他模式下新建对话。"
        ),
    };
    Failure::new(Code::InvalidModel, message)
}

fn ended(program: Program) -> Failure {
    let Text { en, zh } = capitalised(program);
    Failure::new(Code::Disconnected, text!("{en} ended unexpectedly.", "{zh}意外退出了。"))
}

fn capitalised(program: Program) -> Text {
    let Text { en, zh } = program.name();
    Text { en: en[..1].to_uppercase() + &en[1..], zh }
}
