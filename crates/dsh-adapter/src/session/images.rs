//! Reads DSH's attachments just before they are sent, and says so where one is missing.

use acp_driver::schema::{ContentBlock, ImageContent, TextContent};
use deferred_mcp::{Content, ToolResult};
use serde_json::json;

use crate::context::Context;
use crate::conversation::Answer;
use crate::google::dialect::MAX_IMAGE_BYTES;
use crate::host::history::{Image, Part};

/// The server drops any other without a word.
const MEDIA_TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/webp", "image/gif", "image/bmp"];

struct Loaded {
    base64: String,
    media_type: String,
}

pub(super) async fn prompt(context: &Context, parts: Vec<Part>) -> Vec<ContentBlock> {
    let (texts, images) = load_all(context, parts).await;
    let images = images
        .into_iter()
        .map(|image| ContentBlock::Image(ImageContent::new(image.base64, image.media_type)));
    [ContentBlock::Text(TextContent::new(texts.concat()))].into_iter().chain(images).collect()
}

/// For a server that takes none in a prompt.
pub(super) fn without(parts: Vec<Part>) -> Vec<Part> {
    let replace = |part| match part {
        Part::Image(_) => Part::Text(Image::missing("this server takes no images")),
        text @ Part::Text(_) => text,
    };
    parts.into_iter().map(replace).collect()
}

pub(super) async fn tool_result(context: &Context, answer: Answer) -> ToolResult {
    let (texts, images) = load_all(context, answer.parts).await;
    let images = images.into_iter().map(|image| Content::image(image.base64, image.media_type));
    let content = texts.into_iter().map(Content::text).chain(images).collect();
    if answer.is_error { ToolResult::error(content) } else { ToolResult::success(content) }
}

/// The engine moves all images behind the text, so each leaves a numbered line in its place.
async fn load_all(context: &Context, parts: Vec<Part>) -> (Vec<String>, Vec<Loaded>) {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for part in parts {
        texts.push(match part {
            Part::Text(text) => text,
            Part::Image(image) => match load(context, &image).await {
                Ok(loaded) => {
                    images.push(loaded);
                    format!("[Attached image {} belongs here.]", images.len())
                }
                Err(reason) => Image::missing(&reason),
            },
        });
    }
    (texts, images)
}

async fn load(context: &Context, image: &Image) -> Result<Loaded, String> {
    let media_type = image.0["mediaType"].as_str().unwrap_or_default().to_ascii_lowercase();
    if !MEDIA_TYPES.contains(&media_type.as_str()) {
        return Err("it is not a PNG, JPEG, WebP, GIF or BMP".to_owned());
    }
    if image.bytes() > MAX_IMAGE_BYTES {
        return Err(format!("it is over the limit of {} MB", MAX_IMAGE_BYTES / 1_000_000));
    }
    // `check` has no DSH to keep its image.
    if let Some(base64) = image.0["base64"].as_str() {
        return Ok(Loaded { base64: base64.to_owned(), media_type });
    }
    let base64 = context
        .ask_host("readImage", json!({"attachment": image.0}))
        .await
        .ok_or("DSH could not read it")?;
    Ok(Loaded { base64, media_type })
}
