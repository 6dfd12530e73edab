//! The account's quota.

use acp_driver::schema::{ContentBlock, TextContent};

use super::Session;
use crate::failure::{Code, Failure};

impl Session {
    /// Sends the server's own command for it, and returns what that prints.
    pub(crate) async fn usage(mut self) -> Result<String, Failure> {
        const DOING: &str = "reporting the quota";
        // It would pass the text to the model instead.
        if !self.server.dialect.reports_quota() {
            let message = "This version of Google's server does not report its quota. Set \
                `serverVersion` to 1.4.1 or later.";
            return Err(Failure::new(Code::UnsupportedOption, message));
        }
        let mut printed = String::new();
        let exchange = async {
            self.acp.prompt(vec![ContentBlock::Text(TextContent::new("/usage"))]).await?;
            loop {
                match self.acp.next_event().await {
                    acp_driver::Event::Update(update)
                        if update.raw["sessionUpdate"] == "agent_message_chunk" =>
                    {
                        printed
                            .push_str(update.raw["content"]["text"].as_str().unwrap_or_default());
                    }
                    acp_driver::Event::TurnEnded(end) => return end.map(drop),
                    _ => {}
                }
            }
        };
        match self.context.in_time(DOING, exchange).await? {
            Ok(()) if printed.trim().is_empty() => {
                Err(Failure::new(Code::EmptyResponse, "Google's server had nothing to report."))
            }
            Ok(()) => Ok(printed),
            Err(error) => Err(self.server.failure(DOING, error).await),
        }
    }
}
