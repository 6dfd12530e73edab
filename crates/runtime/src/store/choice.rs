//! The account that the user chose for this home, with its key, project, proxy and mirror.

use std::io::ErrorKind::{NotADirectory, NotFound};

use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, text};
use serde_json::Value;

use super::format::{Format, as_utf8};
use crate::context::Context;
use crate::settings::{Choice, Settings};

impl Format for Choice {
    const VERSION: u32 = 1;
}

/// People edit this file, and it can hold a key, so one that can't be read is not taken for none.
pub fn load(context: &Context) -> Result<Choice, Failure> {
    context.migration.clone()?;
    let file = context.home.choice();
    let bytes = match context.system.read(&file, 0) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Vec::new(),
        read => read.map_err(Failure::storage)?,
    };
    parse(&as_utf8(&bytes)).map_err(|Text { en, zh }| {
        let message = text!(
            "{} can't be read: {en}, or delete the file and choose the account again.",
            "无法读取 {}：{zh}，或删除该文件并重新选择账号。",
            file.display()
        );
        Failure::new(Code::Storage, message)
    })
}

pub fn save(context: &Context, choice: &Choice) -> Result<(), Failure> {
    choice.save(context, &context.home.choice()).map(drop).map_err(Failure::storage)
}

/// The error quotes nothing from the file, since any part of it may be a key.
fn parse(bytes: &[u8]) -> Result<Choice, Text> {
    if bytes.trim_ascii().is_empty() {
        return Ok(Choice::default());
    }
    let json: Value = serde_json::from_slice(bytes).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        text!(
            "its JSON has a mistake at line {line}, column {column}. Correct it",
            "它的 JSON 在第 {line} 行第 {column} 列有错误。请更正"
        )
    })?;
    if json["version"].as_u64().is_some_and(|version| version > Choice::VERSION.into()) {
        return Err(text!(
            "a later version of the plugin wrote it. Upgrade the plugin",
            "它由更高版本的插件写入。请升级插件"
        ));
    }
    let choice = Choice::decode(bytes).ok_or_else(|| {
        text!(
            "it needs `version` as 1, `settings` as a map, and any `keys` as a map of texts. \
             Correct it",
            "其中 `version` 须为 1，`settings` 须为映射，`keys`（如有）须为文本的映射。请更正"
        )
    })?;
    let is_unknown = |name| !Settings::defaults().contains_key(name);
    if !choice.settings.contains_key("auth") && choice.settings.keys().any(is_unknown) {
        return Err(text!(
            "its `settings` have no `auth`, and a name that is not a setting. Correct that name",
            "它的 `settings` 中没有 `auth`，却有一个不是设置项的名称。请更正该名称"
        ));
    }
    Ok(choice)
}
