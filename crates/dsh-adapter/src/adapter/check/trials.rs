//! The scripted conversation. A real model words its answers freely, so a trial looks for a random
//! code that the model can know only if the assumption holds, or else at the traffic.

use std::time::Duration;

use agy_programs::{dialect, permission, search};
use agy_runtime::recording::Recording;
use agy_runtime::settings::AuthMethod;
use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_turn::conversation::{Capabilities, gauge};
use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;
use dsh_turn::tool_names::published_name;
use dsh_turn::{Text, text};
use serde_json::{Value, json};

use crate::adapter::Adapter;
use crate::adapter::chat::{Answer, Chat, Reading, text};

/// What is worth saying of an assumption that holds, or what was seen in its place.
pub(super) type Finding = Result<Text, Text>;

/// A model that goes on calling tools is left at this.
const MAX_ROUNDS: usize = 3;
const CANCEL_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Trials<'a, P> {
    adapter: &'a Adapter,
    chat: Chat<'a>,
    recording: &'a Recording,
    on_progress: P,
    system_code: String,
    /// What the tool last returned that the model must still know.
    result_code: String,
    last_session: Option<Value>,
    /// How many calls each answer held.
    rounds: Vec<usize>,
}

impl<'a, P: FnMut(Progress)> Trials<'a, P> {
    pub(super) fn new(
        adapter: &'a Adapter,
        model: Option<&str>,
        recording: &'a Recording,
        on_progress: P,
    ) -> Self {
        let (mut chat, system_code) = (Chat::new(adapter, model), code());
        chat.request["system"] = format!(
            "You are being tested. Do as each message says, briefly. The system code is \
             {system_code} and stays so."
        )
        .into();
        let parameters = json!({"type": "object", "properties": {"page": {"type": "integer"}}});
        chat.request["tools"] =
            json!([{"name": "page", "description": "Returns a page.", "parameters": parameters}]);
        let (result_code, last_session) = (code(), None);
        Self {
            adapter,
            chat,
            recording,
            on_progress,
            system_code,
            result_code,
            last_session,
            rounds: Vec::new(),
        }
    }

    pub(super) async fn run(
        mut self,
        report: &mut impl FnMut(Text, Finding),
    ) -> Result<(), Failure> {
        let first = self.ask("Use no tools. Reply with the system code.", "").await?;
        report(text!("system prompt", "系统提示词"), expect(&first, &[&self.system_code]));
        report(text!("built-in tools off", "内置工具已关闭"), self.built_ins().await);
        report(text!("tool names", "工具名称"), self.tool_names().await);
        report(text!("a large result", "较大的结果"), self.large_result().await);
        report(text!("calls together", "同时调用"), self.calls_together().await);
        report(text!("an image", "图片"), self.image().await);
        report(text!("token counts", "token 计数"), self.used());
        report(text!("resume", "恢复会话"), self.resume().await);
        report(text!("Stop", "停止"), self.stop().await);
        report(text!("a search", "搜索"), self.search().await);
        Ok(())
    }

    async fn built_ins(&mut self) -> Finding {
        let question = "If you have a built-in tool that lists a directory or views a file, list \
            your workspace with it. If you have none, call no tool and reply NONE.";
        let answer = self.ask(question, "Not this tool.").await;
        match self.recording.updates("tool_call").iter().find_map(permission::built_in) {
            Some(tool) => Err(text!(
                "the model has the server's own tool {tool}",
                "模型拥有服务端自己的工具 {tool}"
            )),
            None => answer.map(|_| Text::default()).map_err(failed),
        }
    }

    async fn tool_names(&mut self) -> Finding {
        let name = self.capabilities().dialect.callable(&published_name("page"));
        let question = format!(
            "Call the tool named exactly `{name}` for page 1, and reply with the code that it \
             returns. If no tool has that name, call none and reply NONE."
        );
        let code = self.result_code.clone();
        expect(&self.ask(&question, &code).await.map_err(failed)?, &[&code])
    }

    async fn large_result(&mut self) -> Finding {
        let ([first, last], bytes) = ([code(), code()], self.capabilities().max_result_bytes);
        const LINE: &str = "This line only makes the page longer, and says nothing.\n";
        let result = format!("{first}\n{}{last}", LINE.repeat(bytes / LINE.len() - 1));
        let question =
            "Call that tool for page 2. Reply with the codes on its first and last line.";
        expect(&self.ask(question, &result).await.map_err(failed)?, &[&first, &last])?;
        Ok(text!("the model read both ends of {} bytes", "模型读到了 {} 字节的首尾", result.len()))
    }

    /// Either kind of server will do.
    async fn calls_together(&mut self) -> Finding {
        let (question, before) = (
            "Call that tool for pages 3 and 4 at once, in one response. Then reply OK.",
            self.rounds.len(),
        );
        self.ask(question, "A blank page.").await.map_err(failed)?;
        match self.rounds[before..] {
            [(2..), ..] => Ok(text!(
                "the server asks for all at once, so DSH can run them side by side",
                "服务端一次请求全部调用，DSH 可以并行执行"
            )),
            [1, 1, ..] => {
                Ok(text!("they came one at a time, and run so", "调用逐个到来，也逐个执行"))
            }
            _ => Err(text!("the model did not make both calls", "模型没有发出这两个调用")),
        }
    }

    async fn image(&mut self) -> Finding {
        let purple = BASE64_STANDARD.encode(include_bytes!("purple.png"));
        let image = json!({"attachmentId": code(), "mediaType": "image/png", "base64": purple});
        let question = "Use no tools. Is that image red, green, purple or orange? Reply with one \
            word, or NONE if you see no image.";
        let content = json!([{"type": "image", "attachment": image}, text(question)]);
        expect(&self.converse(content, "").await.map_err(failed)?, &["PURPLE"])
    }

    /// By now the session holds the large result, and the cache has had its chance.
    fn used(&self) -> Finding {
        let updates = self.recording.updates("usage_update");
        let reports: Vec<_> = updates.iter().filter_map(|update| update["used"].as_u64()).collect();
        let bytes = self.chat.request.to_string().len() as u64;
        let range = gauge::plausible(bytes, self.capabilities().counts_cache_twice);
        let (least, most) = (range.start(), range.end());
        match reports.last() {
            Some(last) if range.contains(last) => Ok(Text::default()),
            Some(last) => Err(text!(
                "The server reports {last} tokens where {least} to {most} are expected, so DSH may \
                 compact too early or too late.",
                "服务端报告了 {last} 个 token，而预期是 {least} 到 {most}，因此 DSH 可能过早或过晚压缩对话。"
            )),
            None => Err(text!(
                "The server reports no tokens, so DSH's counts are estimates.",
                "服务端不报告 token 数，因此 DSH 显示的是估计值。"
            )),
        }
    }

    async fn resume(&mut self) -> Finding {
        let before = self.last_session.clone();
        self.adapter.restart().await;
        let question = "Use no tools. Reply with the system code, and every code of page 1.";
        let answer = self.ask(question, "").await.map_err(failed)?;
        if answer.replay_state != before {
            return Err(text!(
                "the session could not be resumed, so a new one was sent it all",
                "会话无法恢复，因此全部内容都发给了新会话"
            ));
        }
        let was_read = self.chat.request.to_string().contains(&self.result_code);
        expect(&answer, &[if was_read { &self.result_code } else { &self.system_code }])
    }

    async fn stop(&mut self) -> Finding {
        self.chat.say("Use no tools. Write out every number from 1 to 2000, with spaces between.");
        self.chat.answer(&mut self.on_progress, |_| Reading::Stop).await.map_err(failed)?;
        match tokio::time::timeout(CANCEL_WAIT, self.recording.end_of_prompt()).await {
            Ok(reason) if reason == "cancelled" => Ok(Text::default()),
            Ok(reason) => Err(text!("the prompt ended with {reason}", "请求以 {reason} 结束")),
            Err(_) => Err(text!(
                "the prompt went on for {} s",
                "请求又持续了 {} 秒",
                CANCEL_WAIT.as_secs()
            )),
        }
    }

    async fn search(&self) -> Finding {
        let found =
            self.adapter.search(&["example domain IANA".into()], 8, &Default::default()).await;
        let found = found.map_err(failed)?;
        let sources: Vec<_> = found.iter().flat_map(|found| &found.sources).collect();
        let unknown = sources.iter().filter(|source| search::is_redirect(&source.url)).count();
        match sources.len() {
            0 => Err(text!("its result names no sources", "搜索结果没有列出来源")),
            count => Ok(text!(
                "sources: {count}, left as redirects: {unknown}",
                "来源：{count}，仍为跳转链接：{unknown}"
            )),
        }
    }

    /// Each call of the tool returns `result`.
    async fn ask(&mut self, question: &str, result: &str) -> Result<Answer, Failure> {
        self.converse(json!([text(question)]), result).await
    }

    async fn converse(&mut self, content: Value, result: &str) -> Result<Answer, Failure> {
        let before = self.chat.request.clone();
        self.chat.add(json!({"role": "user", "content": content}));
        let mut answer = Answer::default();
        for _ in 0..MAX_ROUNDS {
            let outcome = self.chat.answer(&mut self.on_progress, |_| Reading::GoOn).await;
            // Left in the history, the question would fail the other trials too.
            answer = outcome.inspect_err(|_| self.chat.request.clone_from(&before))?;
            self.last_session.clone_from(&answer.replay_state);
            self.rounds.push(answer.calls.len());
            for call in &answer.calls {
                let content = [text(result)];
                self.chat.add(json!({"role": "tool", "toolCallId": call.id, "content": content}));
            }
            if answer.calls.is_empty() {
                break;
            }
        }
        Ok(answer)
    }

    fn capabilities(&self) -> Capabilities {
        let uses_a_browser =
            self.adapter.context.settings().auth.is_some_and(AuthMethod::uses_a_browser);
        dialect::capabilities(&self.recording.greeting(), uses_a_browser)
    }
}

fn code() -> String {
    format!("KIWI{}", fastrand::u32(100_000..1_000_000))
}

fn expect(answer: &Answer, codes: &[&str]) -> Finding {
    const QUOTED: usize = 200;
    match codes.iter().find(|code| !answer.text.to_uppercase().contains(**code)) {
        None => Ok(Text::default()),
        Some(code) => {
            let said = &answer.text[..answer.text.floor_char_boundary(QUOTED)];
            Err(text!(
                "expected {code}, but the model said {said:?}",
                "预期是 {code}，但模型说的是 {said:?}"
            ))
        }
    }
}

fn failed(failure: Failure) -> Text {
    Text::verbatim(format!("{}:", failure.code.as_str())) + failure.whole()
}
