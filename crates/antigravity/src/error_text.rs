//! The server delivers failures as assistant text, and then ends the turn as if all were well.

use dsh_turn::conversation::{Damage, Fault};
use dsh_turn::failure::{Code, Failure, report_it};
use dsh_turn::{Text, text};

use super::api_error::{self, ApiError};
use super::{contains_any, network, sign_in, tool_refusal, update_notice};

const EXECUTION_ERROR: &str = "Agent execution error: ";
const QUOTA: &str = "Usage Limit Reached\n\nYou have reached your current quota for this period.";
const LOST: &str = "Agent connection was lost and could not be re-established";
const BAD_IMAGE: &str = "Unable to process input image.";
const BAD_KEY: &str = "API key not valid.";
const HIGH_DEMAND: &str = "This model is currently experiencing high demand.";

/// Whether `chunk` is one of the server's own error texts and nothing more.
pub fn is_servers(chunk: &str) -> bool {
    let chunk = chunk.trim();
    if let Some(rest) = chunk.strip_prefix(QUOTA) {
        let reset = rest.strip_prefix(" Your limit will reset ");
        return rest.is_empty()
            || reset.is_some_and(|when| {
                when.find(['.', '\n']).is_some_and(|end| end + 1 == when.len())
            });
    }
    (chunk.starts_with(EXECUTION_ERROR) && !api_error::has_prose_after(chunk))
        || advice_after(chunk, LOST, ":")
        || is_mcp_failure(chunk)
}

/// Whether `chunk` is one of the API's messages, which the server passes on with no prefix.
pub(crate) fn is_bare(chunk: &str) -> bool {
    [(BAD_IMAGE, "Please retry"), (BAD_KEY, "Please pass"), (HIGH_DEMAND, "Spikes in demand")]
        .iter()
        .any(|(opening, advice)| advice_after(chunk.trim(), opening, advice))
}

fn advice_after(chunk: &str, opening: &str, advice: &str) -> bool {
    chunk
        .strip_prefix(opening)
        .is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with(advice))
}

fn is_mcp_failure(text: &str) -> bool {
    text.starts_with("The MCP server '")
        && text.contains("' failed to initialize: ")
        && text.ends_with("to continue.")
}

/// Whether `text` says that the server could not reach Google.
pub fn is_unreachable(text: &str) -> bool {
    contains_any(text, &["doRequest", "Failed to connect"]) || text.trim_end().ends_with("EOF")
}

/// What an error text means. `logged` is the error on stderr that a bare message came from.
pub fn classify(text: &str, logged: Option<ApiError>, is_personal: bool) -> Fault {
    // Within a Python exception, the message's line breaks are escaped.
    let text = &*text.replace(r"\\n", "\n").replace(r"\n", "\n");
    let (text, quoted) = (text.trim(), ApiError::find(text));
    let said = match &quoted {
        Some(error) if !error.message.is_empty() => &error.message,
        _ => api_error::without_dump(text.strip_prefix(EXECUTION_ERROR).unwrap_or(text)),
    };
    let said = said.replace("\n\n", ". ");
    let error = quoted.or(logged).unwrap_or_default();
    let (code, damage, lead) =
        diagnose(&format!("{text} {}", error.whole), &said, &error, is_personal);
    let reset = error.reset().filter(|reset| code == Code::Quota && !said.contains(reset));
    let reset = reset.map(|reset| text!("It resets in {reset}.", "额度将在 {reset} 后重置。"));
    // After its first line, such a text is advice to the model.
    let is_for_model = matches!(code, Code::Refused | Code::ModelOutput);
    let said = if is_for_model { said.lines().next().unwrap_or_default() } else { &said };
    Fault { failure: Failure::new(code, lead + reset.unwrap_or_default()).quoting(said), damage }
}

/// `said` is the part of `text` that was written for people.
fn diagnose(text: &str, said: &str, error: &ApiError, is_personal: bool) -> (Code, Damage, Text) {
    let says = |phrases: &[&str]| contains_any(text, phrases);
    let status = error.http_status;
    // A notice comes with no status, or with one that turns the request down for good.
    let is_a_refusal = matches!(status, 0 | 400 | 403 | 404 | 410 | 426) && !is_unreachable(text);
    if error.is_about_billing() {
        (
            Code::Quota,
            Damage::Nothing,
            text!(
                "Google has stopped serving this project until its billing allows more. Raise its \
             spending cap or add credit, or choose another account.",
                "在账单允许之前，Google 已停止为此项目提供服务。请提高支出上限或充值，或换一个账号。"
            ),
        )
    } else if text.starts_with("Usage Limit Reached") || error.is_spent_quota() {
        (
            Code::Quota,
            Damage::Nothing,
            text!(
                "This account's quota is used up. Wait for the reset, or pick another model.",
                "此账号的额度已用完。请等待重置，或换一个模型。"
            ),
        )
    } else if text.starts_with(LOST) {
        (
            Code::Transport,
            Damage::Everything,
            text!(
                "Google's server lost its engine. Send the message again.",
                "Google 的服务端失去了引擎。请重新发送消息。"
            ),
        )
    } else if says(&["MCP load failed"]) && says(&["context canceled"]) {
        (
            Code::Transport,
            Damage::Process,
            text!(
                "Google's server broke off the turn. Send the message again.",
                "Google 的服务端中断了本轮。请重新发送消息。"
            ),
        )
    } else if is_mcp_failure(text.trim_end()) || says(&["MCP load failed"]) {
        (
            Code::McpUnsupported,
            Damage::Session,
            text!(
                "Google's server could not reach DSH's tools on 127.0.0.1. Let your proxy and firewall \
             pass loopback.",
                "Google 的服务端无法通过 127.0.0.1 访问 DSH 的工具。请让代理和防火墙放行本机回环地址。"
            ),
        )
    } else if says(&["content safety filters"]) {
        (
            Code::Refused,
            Damage::Nothing,
            text!(
                "Google's filters blocked the answer, as unsafe or as a recitation of existing text. \
             Rephrase the request.",
                "Google 的过滤器认为回答不安全或照搬了已有文本，将它拦下了。请换一种说法。"
            ),
        )
    } else if says(&["max tokens limit reached"]) {
        (
            Code::ModelOutput,
            Damage::Nothing,
            text!(
                "The model kept reaching its output limit. Ask for less at a time, or pick another \
             model or effort.",
                "模型反复达到输出上限。请一次少要一些内容，或换一个模型或思考强度。"
            ),
        )
    } else if says(&["model output error"]) {
        (
            Code::ModelOutput,
            Damage::Nothing,
            text!(
                "The model kept making a tool call that cannot be run. Tell it so, or pick another \
             model or effort.",
                "模型反复发出无法执行的工具调用。请告诉它这一点，或换一个模型或思考强度。"
            ),
        )
    } else if says(&["max_token_limit", "exceeds the maximum number of tokens"]) {
        (
            Code::ContextWindowExceeded,
            Damage::Session,
            text!("The conversation is too long. Run /compact.", "对话太长了。请运行 /compact。"),
        )
    } else if says(&["Unable to process input image"]) {
        (
            Code::Api,
            Damage::Image,
            text!(
                "Google could not read an image. Send a message to go on without the newest ones, or \
             attach those that you need again.",
                "Google 无法读取某张图片。直接发送消息即可不带最近的图片继续，也可以重新附上需要的图片。"
            ),
        )
    } else if tool_refusal::is_one(said, status) {
        (
            Code::ToolCatalogInvalid,
            Damage::Tools { place: tool_refusal::place(said) },
            text!(
                "Google refused DSH's tools. Turn off the plugin or MCP server at fault, or have it mended.",
                "Google 拒绝了 DSH 的工具。请关闭有问题的插件或 MCP 服务，或请其作者修复。"
            ),
        )
    } else if is_a_refusal && update_notice::is_one(said) {
        (
            Code::NoLongerSupported,
            Damage::Session,
            text!(
                "Google no longer serves this model, or this version of its server. Pick another model, \
             or upgrade the plugin and unset `serverVersion`.",
                "Google 已不再支持这个模型或这个版本的服务端。请换一个模型，或升级插件并清除 `serverVersion`。"
            ),
        )
    } else if let Some(lead) = sign_in::ineligibility(text) {
        (Code::Ineligible, Damage::Process, lead)
    } else if says(&["API key not valid"]) || status == 401 {
        (
            Code::AuthRequired,
            Damage::Process,
            text!(
                "Google refused the credentials. Check the API key, or run `/antigravity logout` and \
             sign in again.",
                "Google 拒绝了凭据。请检查 API 密钥，或运行 `/antigravity logout` 后重新登录。"
            ),
        )
    } else if says(&["Requested entity was not found"]) || status == 404 {
        (
            Code::InvalidModel,
            Damage::Process,
            text!(
                "Google lists this model but does not serve it. Pick another.",
                "Google 列出了这个模型，却不提供它。请换一个。"
            ),
        )
    } else if is_personal && error.is_unexplained_limit() {
        (
            Code::UseRefused,
            Damage::Nothing,
            text!(
                "No quota explains this refusal, so Google is probably declining DSH's tools and \
             prompts on a personal sign-in. Use the mode Antigravity agent, or choose another account \
                 under Settings > Antigravity.",
                "这次拒绝与额度无关，Google 很可能是不允许在个人账号上使用 DSH 的工具和提示词。请改用 Antigravity 智能体模式，或在“设置 > Antigravity”中换一个账号。"
            ),
        )
    } else if says(&["RESOURCE_EXHAUSTED"]) || status == 429 {
        (
            Code::RateLimit,
            Damage::Nothing,
            text!(
                "Google is limiting this account's rate. Wait a moment and try again.",
                "Google 正在限制此账号的请求频率。请稍等片刻再试。"
            ),
        )
    } else if says(&["high demand", "No capacity available"]) || status == 503 {
        (
            Code::Server,
            Damage::Nothing,
            text!(
                "The model has no capacity now. Try again later, or pick another.",
                "这个模型目前没有余量。请稍后再试，或换一个模型。"
            ),
        )
    } else if says(network::CERTIFICATE_SIGNS) {
        (Code::NetworkSetup, Damage::Process, network::certificate_cure())
    } else if is_unreachable(text) || status == 502 {
        // Other clients report that every later prompt in that process fails too.
        (Code::Transport, Damage::Process, network::unreachable_cure())
    } else if (400..500).contains(&status) {
        let lead = text!(
            "Google refused the request. Change it, or start a new conversation.",
            "Google 拒绝了这个请求。请修改它，或开始新的对话。"
        );
        (Code::Api, Damage::Process, lead + report_it())
    } else {
        // After a 500 the engine closes the conversation, though its process lives on.
        (
            Code::Server,
            Damage::Process,
            text!("Google's service failed. Try again.", "Google 的服务出错了。请再试一次。"),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE_LIMIT: &str = "Agent execution error: model unreachable: Error 429, Message: You \
        have exhausted your capacity on this model., Status: RESOURCE_EXHAUSTED";

    #[test]
    fn each_known_text_gets_its_code() {
        let unreachable = |rest: &str| format!("Agent execution error: model unreachable: {rest}");
        for (text, code, damage) in [
            (QUOTA.to_owned(), Code::Quota, Damage::Nothing),
            (
                format!("{QUOTA} Your limit will reset on Jan 2, 2027 10:00 UTC."),
                Code::Quota,
                Damage::Nothing,
            ),
            (RATE_LIMIT.to_owned(), Code::RateLimit, Damage::Nothing),
            (
                unreachable("Error 503, Message: No capacity, Status: UNAVAILABLE, Details: []"),
                Code::Server,
                Damage::Nothing,
            ),
            (
                unreachable("Error 502, Message: Bad Gateway: Failed to connect"),
                Code::Transport,
                Damage::Process,
            ),
            (
                unreachable("doRequest: error sending request: Post \"u\": EOF"),
                Code::Transport,
                Damage::Process,
            ),
            (
                unreachable("Error 500, Message: Internal, Status: INTERNAL"),
                Code::Server,
                Damage::Process,
            ),
            (
                unreachable("Error 400, Message: Bad, Status: FAILED_PRECONDITION"),
                Code::Ineligible,
                Damage::Process,
            ),
            (
                format!("{EXECUTION_ERROR}exceeding max_token_limit (256000)"),
                Code::ContextWindowExceeded,
                Damage::Session,
            ),
            (format!("{LOST}: WS close code 1011"), Code::Transport, Damage::Everything),
            (
                "The MCP server 'x' failed to initialize: 401. Fix it, to continue.".into(),
                Code::McpUnsupported,
                Damage::Session,
            ),
            (format!("{BAD_IMAGE} Please retry or report in a forum"), Code::Api, Damage::Image),
            (
                format!("{BAD_KEY} Please pass a valid API key."),
                Code::AuthRequired,
                Damage::Process,
            ),
            (HIGH_DEMAND.to_owned(), Code::Server, Damage::Nothing),
        ] {
            assert!(is_servers(&text) || is_bare(&text), "{text}");
            let fault = classify(&text, None, false);
            assert_eq!((fault.failure.code, fault.damage), (code, damage), "{text}");
        }
    }

    #[test]
    fn a_refusal_of_the_tools_is_told_from_one_of_the_history() {
        let fault = |said: &str| {
            let logged =
                ApiError::find(&format!("Error 400, Message: {said}, Status: INVALID_ARGUMENT"));
            classify(said, logged, false)
        };
        for (said, place) in [
            (
                "FunctionDeclaration 'x' in the request exceeds the maximum allowed nesting depth",
                None,
            ),
            (
                "Unable to submit request because `x` functionDeclaration `parameters.a` schema didn't specify the schema type field.",
                None,
            ),
            (
                "Invalid JSON payload received. Unknown name \"const\" at 'tools[0].function_declarations[4].parameters': Cannot find field.",
                Some(3),
            ),
            (
                "tools.7.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12",
                Some(6),
            ),
            ("Invalid schema for function 'x': array schema missing items.", None),
            (
                "The specified schema produces a constraint that has too many states for serving.",
                None,
            ),
            ("Duplicate function declaration found: x", None),
            ("tools: Tool names must be unique.", None),
            ("mcp_dsh-bridge_dsh_bash has a reference loop in required fields.", None),
            ("Too many tools were given; the limit is 128.", None),
            ("The definition of tool x is larger than 64 KB.", None),
        ] {
            let Fault { failure, damage } = fault(said);
            assert_eq!(
                (failure.code, damage),
                (Code::ToolCatalogInvalid, Damage::Tools { place }),
                "{said}"
            );
        }
        for said in [
            "Function call `mcp_dsh-bridge_dsh_bash` in the 3. content block is missing a `thought_signature`.",
            "Please ensure that the number of function response parts is equal to the number of function call parts.",
            "messages.4: `tool_use` ids were found without `tool_result` blocks immediately after.",
            "* GenerateContentRequest.contents[2].parts[0].function_response.name: Name cannot be empty.",
            "Request contains an invalid argument.",
            "The parameter `temperature` is out of range.",
        ] {
            assert_eq!(fault(said).failure.code, Code::Api, "{said}");
        }
    }

    #[test]
    fn an_error_with_another_cause_is_no_notice_to_update() {
        for (text, code) in [
            (
                "Error 429, Message: Upgrade for more of this model, please., Status: RESOURCE_EXHAUSTED",
                Code::RateLimit,
            ),
            (
                "Error 503, Message: Please wait for the server's update., Status: UNAVAILABLE",
                Code::Server,
            ),
            (
                "Error 400, Message: Gemini is no longer offered in your location., Status: FAILED_PRECONDITION",
                Code::Ineligible,
            ),
            ("doRequest: the server is no longer connected", Code::Transport),
            (
                "Error 400, Message: This client is too old., Status: FAILED_PRECONDITION",
                Code::NoLongerSupported,
            ),
        ] {
            let fault = classify(&format!("{EXECUTION_ERROR}{text}"), None, false);
            assert_eq!(fault.failure.code, code, "{text}");
        }
    }

    #[test]
    fn the_reset_time_reaches_the_user() {
        let fault =
            classify(&format!("{QUOTA} Your limit will reset in 4 days, 23 hours."), None, false);
        assert!(fault.failure.message().ends_with("Your limit will reset in 4 days, 23 hours."));
    }

    #[test]
    fn an_answer_that_quotes_an_error_is_an_answer() {
        for text in [
            format!("You saw this: {RATE_LIMIT}"),
            format!("{RATE_LIMIT} means that you should wait."),
            format!("{RATE_LIMIT}\n\nThat is a rate limit."),
            format!("{QUOTA} That is what it prints."),
            format!("{QUOTA} Your limit will reset in an hour. So it says."),
            format!("{BAD_KEY} That is the usual message."),
        ] {
            assert!(!is_servers(&text) && !is_bare(&text), "{text}");
        }
    }

    #[test]
    fn a_bare_message_is_told_by_the_logged_status() {
        for (status, code) in [(400, Code::Api), (429, Code::RateLimit)] {
            let logged = ApiError::find(&format!("Error {status}, Message: Something new."));
            assert_eq!(classify("Something new.", logged, false).failure.code, code);
        }
    }
}
