//! Reads DSH's attachments just before they are sent.

use std::time::Duration;

use acp_driver::schema::{ContentBlock, ImageContent, TextContent};
use deferred_mcp::{Content, ToolResult};
use dsh_turn::agent::Message;
use dsh_turn::conversation::Answer;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::history::{Image, Part};
use dsh_turn::text;

use crate::context::Context;

/// Before each attempt to read an image.
const PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(500)];

/// The ids of the images that DSH could not read.
pub(crate) type Unreadable = Vec<String>;

struct Loaded {
    base64: String,
    media_type: String,
}

pub(crate) async fn prompt(
    context: &Context,
    parts: Vec<Part>,
) -> Result<Vec<ContentBlock>, Unreadable> {
    let (texts, images) = load_all(context, parts).await?;
    let images = images
        .into_iter()
        .map(|image| ContentBlock::Image(ImageContent::new(image.base64, image.media_type)));
    Ok([ContentBlock::Text(TextContent::new(texts.concat()))].into_iter().chain(images).collect())
}

/// A person's message for the agent, with no word of ours.
pub(crate) async fn message(
    context: &Context,
    message: &Message,
) -> Result<Vec<ContentBlock>, Failure> {
    let text = Some(message.whole_text()).filter(|text| !text.is_empty());
    let mut blocks = Vec::from_iter(text.map(ContentBlock::from));
    for image in &message.images {
        let base64 = load(context, image).await.ok_or_else(|| {
            let message = text!(
                "Nothing was sent, because DSH could not read an attached image. Attach it again.",
                "没有发送任何内容，因为 DSH 无法读取某张附加的图片。请重新附上它。"
            );
            Failure::new(Code::InvalidRequest, message)
        })?;
        blocks.push(ContentBlock::Image(ImageContent::new(base64, image.media_type())));
    }
    Ok(blocks)
}

pub(crate) async fn tool_result(
    context: &Context,
    answer: Answer,
) -> Result<ToolResult, Unreadable> {
    let (texts, images) = load_all(context, answer.parts).await?;
    let images = images.into_iter().map(|image| Content::image(image.base64, image.media_type));
    let content = texts.into_iter().map(Content::text).chain(images).collect();
    Ok(if answer.is_error { ToolResult::error(content) } else { ToolResult::success(content) })
}

/// The engine moves all images behind the text, so each leaves a numbered line in its place.
async fn load_all(
    context: &Context,
    parts: Vec<Part>,
) -> Result<(Vec<String>, Vec<Loaded>), Unreadable> {
    let (mut texts, mut images, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Text(text) => texts.push(text),
            Part::Image(image) => match load(context, &image).await {
                Some(base64) => {
                    images.push(Loaded { base64, media_type: image.media_type() });
                    texts.push(format!("[Attached image {} belongs here.]", images.len()));
                }
                None => unreadable.push(image.id().to_owned()),
            },
        }
    }
    if unreadable.is_empty() { Ok((texts, images)) } else { Err(unreadable) }
}

async fn load(context: &Context, image: &Image) -> Option<String> {
    // `check` has no DSH to keep its image.
    if let Some(base64) = image.0["base64"].as_str() {
        return Some(base64.to_owned());
    }
    for pause in PAUSES {
        tokio::time::sleep(pause).await;
        if let Some(base64) = context.ask_host(context.host.read_image(image)).await {
            return Some(base64);
        }
    }
    None
}
