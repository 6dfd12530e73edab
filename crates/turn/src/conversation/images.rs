//! Which of a request's images the model gets, and why it gets no others.

use super::Capabilities;
use crate::history::{Entry, Image, Part};
use crate::request::Request;
use crate::{Text, text};

/// Every request to Google repeats a session's images in base64, and may have 20 MiB.
const MAX_SESSION_BYTES: u64 = 14_000_000;
/// The server drops any other without a word.
const MEDIA_TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/webp", "image/gif", "image/bmp"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LeftOut {
    Unreadable,
    TooLarge,
    OtherFormat,
    NotTaken,
    NoRoom,
}

impl LeftOut {
    pub(super) fn reason(self) -> Text {
        match self {
            Self::Unreadable => text!(
                "it, or another in its message, could not be read",
                "它或同一条消息中的另一张图片无法读取"
            ),
            Self::TooLarge => text!(
                "it is over the limit of {} MB",
                "它超过了 {} MB 的上限",
                MAX_SESSION_BYTES / 1_000_000
            ),
            Self::OtherFormat => text!(
                "it is not a PNG, JPEG, WebP, GIF or BMP",
                "它不是 PNG、JPEG、WebP、GIF 或 BMP"
            ),
            Self::NotTaken => text!("this server takes no images", "这个服务端不接受图片"),
            Self::NoRoom => text!("newer images took its room", "较新的图片占用了它的空间"),
        }
    }
}

/// How many of the images in `entries`, from the oldest, have made room for newer ones.
///
/// Each change of that number costs a new session, so half of the room is freed at once.
pub(super) fn displaced(entries: &[Entry]) -> usize {
    let (mut sizes, mut count, mut total) = (Vec::new(), 0, 0);
    for entry in entries {
        let earlier = sizes.len();
        sizes.extend(
            entry.images().map(|it| if it.bytes() > MAX_SESSION_BYTES { 0 } else { it.bytes() }),
        );
        total += sizes[earlier..].iter().sum::<u64>();
        let is_full = total > MAX_SESSION_BYTES;
        while total > MAX_SESSION_BYTES
            || is_full && count < earlier && total > MAX_SESSION_BYTES / 2
        {
            total -= sizes[count];
            count += 1;
        }
    }
    count
}

/// The ids of the newest images that a request sends, which get the blame when Google refuses one.
pub(super) fn newest_sent(request: &Request) -> Option<Vec<String>> {
    let entries = request.history.entries();
    let last_message = entries.iter().rposition(|entry| matches!(entry, Entry::Human(_)));
    let sent = |(index, entry): (usize, &Entry)| -> Vec<String> {
        let ids = entry.images().map(|image| image.id().to_owned());
        ids.filter(|id| Some(index) >= last_message || !request.refused_images.contains(id))
            .collect()
    };
    entries.iter().enumerate().rev().map(sent).find(|ids| !ids.is_empty())
}

/// Replaces the images that can't be sent by a line, and keeps what to tell the user of them.
pub(super) struct ImageFilter<'a> {
    request: &'a Request,
    takes_images: bool,
    displaced: usize,
    /// Each image's number in the conversation, from 1.
    left_out: Vec<(LeftOut, usize)>,
}

impl<'a> ImageFilter<'a> {
    pub(super) fn new(request: &'a Request, capabilities: &Capabilities) -> Self {
        let displaced = displaced(request.history.entries());
        Self { request, takes_images: capabilities.takes_images, displaced, left_out: Vec::new() }
    }

    /// The parts of the history's entry at `index`.
    pub(super) fn parts(&mut self, index: usize) -> Vec<Part> {
        let entries = self.request.history.entries();
        let mut parts = entries[index].parts().to_vec();
        if entries[index].images().next().is_none() {
            return parts;
        }
        let mut number = entries[..index].iter().flat_map(Entry::images).count();
        for part in &mut parts {
            let Part::Image(image) = part else { continue };
            number += 1;
            if let Some(why) = self.why_left_out(image, index, number) {
                self.left_out.push((why, number));
                *part = Part::Text(Image::missing(&why.reason().en));
            }
        }
        parts
    }

    fn why_left_out(&self, image: &Image, index: usize, number: usize) -> Option<LeftOut> {
        let Request { history, kind, refused_images, .. } = self.request;
        // A refusal may have been a passing one, so an image that the user brings again is tried.
        let is_brought_again = || {
            let later = &history.entries()[index + 1..];
            !kind.is_side_call() && !later.iter().any(|entry| matches!(entry, Entry::Human(_)))
        };
        Some(if !self.takes_images {
            LeftOut::NotTaken
        } else if !MEDIA_TYPES.contains(&image.media_type().as_str()) {
            LeftOut::OtherFormat
        } else if image.bytes() > MAX_SESSION_BYTES {
            LeftOut::TooLarge
        } else if number <= self.displaced {
            LeftOut::NoRoom
        } else if refused_images.contains(image.id()) && !is_brought_again() {
            LeftOut::Unreadable
        } else {
            return None;
        })
    }

    pub(super) fn notice(mut self) -> Option<Text> {
        self.left_out.sort_unstable();
        let lines = self.left_out.chunk_by(|one, other| one.0 == other.0).map(|alike| {
            let numbers: Vec<_> = alike.iter().map(|(_, number)| number.to_string()).collect();
            let numbers = numbers.join(", ");
            text!(
                "The model does not see this conversation's image no. {numbers}:",
                "模型看不到本对话中的第 {numbers} 张图片："
            ) + alike[0].0.reason()
        });
        Some(Text::lines(lines.map(|line| Text { en: line.en + ".", zh: line.zh + "。" })))
            .filter(|it| !it.en.is_empty())
    }
}

#[test]
fn the_oldest_images_make_room_in_few_steps() {
    let shot = Part::Image(Image(serde_json::json!({"bytes": 2_400_000})));
    let shots = vec![Entry::Human(vec![shot.clone()]); 11];
    let counts: Vec<_> = (5..=11).map(|count| displaced(&shots[..count])).collect();
    assert_eq!(counts, [0, 4, 4, 4, 4, 8, 8]);
    assert_eq!(displaced(&[Entry::Human(vec![shot; 7])]), 2);
}
