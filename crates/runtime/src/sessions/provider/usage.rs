//! The account's quota.

use acp_driver::schema::{ContentBlock, TextContent};
use dsh_turn::conversation::Dialect;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;

use super::ProviderSession;
use crate::context::Doing;

impl ProviderSession {
    /// Sends the server's own command for it, and returns what that prints.
    pub async fn usage(mut self) -> Result<String, Failure> {
        // It would pass the text to the model instead.
        if self.lease.server.dialect != Dialect::Eager {
            let message = text!(
                "This version of Google's server does not report its quota. Set \
                `serverVersion` to 1.4.1 or later.",
                "这个版本的 Google 服务端不报告额度。请把 `serverVersion` 设为 1.4.1 或更高。"
            );
            return Err(Failure::new(Code::UnsupportedOption, message));
        }
        let (context, mut printed) = (self.lease.context.clone(), String::new());
        let exchange = async {
            self.lease.prompt(vec![ContentBlock::Text(TextContent::new("/usage"))], 0).await?;
            loop {
                match self.lease.next_acp_event().await {
                    acp_driver::Event::Update(update)
                        if update.raw["sessionUpdate"] == "agent_message_chunk" =>
                    {
                        printed
                            .push_str(update.raw["content"]["text"].as_str().unwrap_or_default());
                    }
                    acp_driver::Event::TurnEnded(end) => {
                        self.lease.end_prompt("answered");
                        return end.map(drop);
                    }
                    _ => {}
                }
            }
        };
        match context.in_time(Doing::ReportingQuota, exchange).await? {
            Ok(()) if printed.trim().is_empty() => Err(Failure::new(
                Code::EmptyResponse,
                text!(
                    "Google's server had nothing to report.",
                    "Google 的服务端没有给出任何报告。"
                ),
            )),
            Ok(()) => Ok(printed),
            Err(error) => Err(self.lease.server.failure(Doing::ReportingQuota, error).await),
        }
    }
}
