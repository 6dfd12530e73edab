//! The failures that the conversation itself finds.

use std::time::Duration;

use super::{Damage, Fault};
use crate::failure::{Code, Failure};
use crate::text;
use crate::tools::ToolSet;

/// For a request that comes while another is open.
pub(super) fn busy() -> Failure {
    let message = text!(
        "This conversation is already waiting for an answer. Let it finish, or stop it.",
        "此对话正在等待回答。请等它结束，或将它停止。"
    );
    Failure::new(Code::SessionBusy, message)
}

pub(super) fn no_message() -> Failure {
    let message = text!(
        "The request has no message to answer. Type one.",
        "请求中没有需要回答的消息。请输入一条。"
    );
    Failure::new(Code::InvalidRequest, message)
}

pub(super) fn results_missing() -> Failure {
    let message = text!(
        "The conversation ends with a tool call that has no result. Send a message to go on.",
        "对话以一个没有结果的工具调用结尾。请发送一条消息以继续。"
    );
    Failure::new(Code::ToolResultsMissing, message)
}

pub(super) fn image_unreadable() -> Failure {
    let message = text!(
        "DSH could not read an image of this conversation. Attach it again, or send a message to \
         go on without it.",
        "DSH 无法读取本对话中的一张图片。请重新附上它，或直接发送消息，在没有它的情况下继续。"
    );
    Failure::new(Code::InvalidRequest, message)
}

pub(super) fn overflow() -> Failure {
    let message = text!(
        "The conversation outgrew the context of Google's server. If DSH does not compact it now, \
         run /compact.",
        "对话超出了 Google 服务端的上下文容量。如果 DSH 没有自动压缩，请运行 /compact。"
    );
    Failure::new(Code::ContextWindowExceeded, message)
}

pub(super) fn stream_broke() -> Failure {
    let message = text!(
        "The connection to Google broke in the middle of the answer. Send the message again.",
        "回答到一半时，与 Google 的连接中断了。请重新发送消息。"
    );
    Failure::new(Code::Transport, message)
}

/// It quotes what Google said when the engine last retried.
pub(super) fn silence(limit: Duration, retry_cause: Option<&Failure>) -> Failure {
    let seconds = limit.as_secs_f32();
    let message = text!(
        "Google's server said nothing for {seconds} s. Send the message again; `timeoutMs` sets \
         this limit.",
        "Google 的服务端 {seconds} 秒没有任何回应。请重新发送消息；这个时限由 `timeoutMs` 设置。"
    );
    let said = retry_cause.and_then(|cause| cause.said.clone());
    Failure { said, ..Failure::new(Code::Timeout, message) }
}

pub(super) fn engine_lost() -> Fault {
    let message = text!(
        "Google's server lost its engine in the middle of the turn. Send the message again.",
        "Google 的服务端在本轮中途失去了引擎。请重新发送消息。"
    );
    Fault { failure: Failure::new(Code::Transport, message), damage: Damage::Session }
}

pub(super) fn built_in_ran(tool: &str) -> Fault {
    let message = text!(
        "Google's server ran its own tool ({tool}) without asking, although all its tools are \
         switched off. The turn was stopped. Check what the tool did, and that `command` and \
         `serverVersion` name a supported server.",
        "Google 的服务端未经询问就运行了它自己的工具（{tool}），尽管这些工具都已关闭。本轮已停止。请检查该工具做了什么，并确认 `command` 和 `serverVersion` 指向受支持的服务端。"
    );
    Fault { failure: Failure::new(Code::NativeTools, message), damage: Damage::Everything }
}

pub(super) fn calls_written_as_text() -> Fault {
    let message = text!(
        "The model kept writing a tool call as text, so nothing ran. Ask it again, or pick \
         another model or effort.",
        "模型反复把工具调用写成文字，因此什么都没有执行。请再试一次，或换一个模型或思考强度。"
    );
    Fault { failure: Failure::new(Code::ModelOutput, message), damage: Damage::Session }
}

pub(super) fn empty_response(damage: Damage) -> Fault {
    let message = text!(
        "The model ended its turn without a word. Send the message again.",
        "模型什么都没说就结束了。请重新发送消息。"
    );
    Fault { failure: Failure::new(Code::EmptyResponse, message), damage }
}

/// Adds DSH's name of the tool, if Google has refused one of `tools`.
pub(super) fn naming_the_tool(mut fault: Fault, tools: &ToolSet) -> Fault {
    if let Damage::Tools { place } = fault.damage
        && let Some(name) = tools.refused(fault.failure.said.as_deref().unwrap_or_default(), place)
    {
        let blame = text!(
            "The schema of the tool `{name}` is at fault.",
            "问题出在工具 `{name}` 的参数定义。"
        );
        fault.failure.text = blame + fault.failure.text;
    }
    fault
}
