//! What the person must settle before their message is sent.

use crate::failure::{Failure, Occasion};
use crate::{Text, text};

#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The project brings code that the program would run with no request.
    Project(ProjectCode),
    /// The conversation shows messages that no session holds. `runs_on` names the program and its
    /// account, and `ran_on` the program of the conversation that this one branched from.
    Branch { runs_on: Text, ran_on: Option<Text> },
    /// The message mentions a conversation, whose content must not go along.
    Mention,
    /// The program says that it has no such session.
    SessionGone,
    /// The session may still exist, but it does not open.
    CannotResume(Failure),
    /// Only a cancel lets the message through, and that would end this work.
    HeldBy(Vec<Text>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProjectCode {
    /// It changes when any of the files does.
    pub digest: String,
    /// Each hook, MCP server and plugin, in one line.
    pub items: Vec<Text>,
}

/// A question with two answers.
#[derive(Clone, Debug, PartialEq)]
pub struct Confirmation {
    pub question: Text,
    pub explanation: Text,
    /// Lines that hold other people's text, to be shown as they are.
    pub quoted: Vec<Text>,
    pub yes: Text,
    pub no: Text,
}

impl Doubt {
    pub(super) fn confirmation(&self) -> Confirmation {
        let dont_send = text!("Don't send", "不发送");
        let start_over = text!("Start over and send", "重新开始并发送");
        let forgets = text!(
            "If you start over, the agent does not know the messages above.",
            "如果重新开始，智能体将不知道上面的消息。"
        );
        match self {
            Self::Project(ProjectCode { items, .. }) => Confirmation {
                question: text!("Do you trust this project?", "你信任这个项目吗？"),
                explanation: text!(
                    "Google's agent would run the following with your rights, unasked and in \
                     any access mode. You are asked again when these files change.",
                    "Google 的智能体会以你的权限运行以下内容，不经询问，也不受访问模式限制。这些文件变动后会再次询问。"
                ),
                quoted: items.clone(),
                yes: text!("Trust it and send", "信任并发送"),
                no: dont_send,
            },
            Self::Branch { runs_on: Text { en, zh }, ran_on } => Confirmation {
                question: text!(
                    "The agent does not know the messages above. Send this one alone?",
                    "智能体不知道上面的消息。只发送这一条吗？"
                ),
                explanation: text!(
                    "Google's agent can't branch its history, so this conversation begins a new \
                     session, on {en}.",
                    "Google 的智能体无法为历史创建分支，因此这个对话会在{zh}上开始新的会话。"
                ) + ran_on.as_ref().map_or_else(Text::default, |Text { en, zh }| {
                    text!("The original ran on {en}.", "原对话运行在{zh}上。")
                }),
                quoted: Vec::new(),
                yes: text!("Send it", "发送"),
                no: dont_send,
            },
            Self::Mention => Confirmation {
                question: text!(
                    "The agent gets only the title of a conversation that you mention. Send anyway?",
                    "对于你提及的对话，智能体只会得到它的标题。仍要发送吗？"
                ),
                explanation: text!(
                    "Google's agent is sent nothing but your own words and files. Copy what it needs \
                     into your message.",
                    "发给 Google 智能体的只有你自己的文字和文件。请把它需要的内容复制到消息中。"
                ),
                quoted: Vec::new(),
                yes: text!("Send it", "发送"),
                no: dont_send,
            },
            Self::SessionGone => Confirmation {
                question: text!(
                    "The agent no longer has this conversation's session. Start over?",
                    "智能体已没有这个对话的会话。要重新开始吗？"
                ),
                explanation: forgets,
                quoted: Vec::new(),
                yes: start_over,
                no: dont_send,
            },
            Self::CannotResume(failure) => Confirmation {
                question: text!(
                    "The agent could not open this conversation's session.",
                    "智能体无法打开这个对话的会话。"
                ),
                explanation: text!(
                    "Another window may be using it, so trying again may help.",
                    "可能有另一个窗口正在使用它，重试也许有效。"
                ) + forgets,
                quoted: vec![
                    Failure { next_step: None, ..failure.clone() }.words(Occasion::Command),
                ],
                yes: start_over,
                no: text!("Try again", "重试"),
            },
            Self::HeldBy(work) => Confirmation {
                question: text!(
                    "Your message has to wait for work that may still be running.",
                    "你的消息需要等待可能仍在运行的工作。"
                ),
                explanation: text!(
                    "If you wait, the agent goes on without your message until it has finished. \
                     Sending it now ends this work:",
                    "如果等待，智能体会在没有你这条消息的情况下继续，直到完成。立即发送则会结束以下工作："
                ),
                quoted: work.clone(),
                yes: text!("End it and send now", "结束它并立即发送"),
                no: text!("Wait", "等待"),
            },
        }
    }
}
