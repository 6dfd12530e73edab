//! Settings change while the adapter runs, and end only the work that they concern.

use agy_runtime::server::proxy::Route;
use agy_runtime::server::{install, locate};
use agy_runtime::settings::{Layers, OF_THE_HOME, Settings};
use agy_runtime::store::{choice, sign_ins};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Adapter, password};

/// The field of [`Adapter::save`] that holds the account's key. Null removes the key.
pub const KEY_FIELD: &str = "apiKey";

/// What became of the fields that were to be saved. If any is refused, none is saved.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Saved {
    /// The [`Failure`] of each wrong field.
    pub refused: Map<String, Value>,
    /// What the profile's row must hold for the change to take effect, with null for no value.
    pub row: Map<String, Value>,
}

impl Adapter {
    /// The settings as they are now.
    pub async fn settings(&self) -> Settings {
        self.reload().await;
        Settings::clone(&self.context.settings())
    }

    /// Whether the account has its key, from whichever source.
    pub async fn has_key(&self) -> bool {
        self.context.api_key(&self.context.settings()).await.is_some()
    }

    /// Stores those of `fields` that belong to the home. A blank one takes its default.
    pub async fn save(&self, fields: Map<String, Value>) -> Result<Saved, Failure> {
        let (current, row) = (self.settings().await, self.layers.read(|it| it.own().clone()));
        let (mut saved, mut clean) = (Saved::default(), Map::new());
        for (name, typed) in fields {
            match read_field(&name, typed, &current) {
                Ok(value) => clean.insert(name, value),
                Err(failure) => saved.refused.insert(name, serde_json::json!(failure)),
            };
        }
        if !saved.refused.is_empty() {
            return Ok(saved);
        }
        let key = clean.shift_remove(KEY_FIELD);
        let (mut of_home, of_row): (Map<_, _>, _) =
            clean.into_iter().partition(|(name, _)| OF_THE_HOME.contains(&name.as_str()));
        // The yes was given for one account.
        if of_home.get("auth").is_some_and(|auth| auth != "oauth-personal") {
            of_home.insert("personalAsProvider".to_owned(), Value::Null);
        }
        let outranking = of_home.keys().filter(|name| row.contains_key(*name));
        saved.row = outranking.map(|name| (name.clone(), Value::Null)).chain(of_row).collect();
        if key.is_some() || !of_home.is_empty() {
            self.store(of_home, key, current).await?;
        }
        Ok(saved)
    }

    async fn store(
        &self,
        values: Map<String, Value>,
        key: Option<Value>,
        current: Settings,
    ) -> Result<(), Failure> {
        let stored = self.context.unblock(move |context| {
            let mut choice = choice::load(context)?;
            // The first choice takes along the proxy or project that this profile has had.
            if !choice.settings.contains_key("auth") {
                let inherited = current.changed.clone().into_iter();
                choice.settings.extend(inherited.filter(|it| OF_THE_HOME.contains(&&*it.0)));
            }
            let chosen = values.get("auth").map(|auth| read_one("auth", auth.clone()));
            let variable = chosen.as_ref().unwrap_or(&current).key_variable();
            choice.settings.extend(values);
            choice.settings.retain(|_, value| !value.is_null());
            match (variable, key) {
                (Some(name), Some(Value::String(key))) => choice.keys.insert(name.into(), key),
                (Some(name), Some(_)) => choice.keys.remove(name),
                _ => None,
            };
            choice::save(context, &choice)
        });
        stored.await?;
        self.reload().await;
        Ok(())
    }

    /// Takes up the profile's row as it is now.
    pub(crate) fn set_layers(&self, layers: Layers) {
        self.layers.set(layers);
    }

    /// Reads the home's choice and its last sign-out, which another process may have changed.
    pub(crate) async fn reload(&self) {
        // One at a time, so that an older reading never replaces a newer one.
        let _turn = self.reloading.lock().await;
        let stored = self.context.unblock(|it| (choice::load(it), sign_ins::last_sign_out(it)));
        let (choice, sign_out) = stored.await;
        // A server that runs would go on answering with the token that it has read.
        if self
            .remembered
            .sign_out
            .update(|it| it.replace(sign_out))
            .is_some_and(|it| it != sign_out)
        {
            self.sessions.replace_servers();
        }
        let settings = self.layers.read(|layers| match choice {
            Ok(choice) => layers.around(&choice),
            Err(failure) => layers.around_unreadable(failure),
        });
        if settings == *self.context.settings() {
            return;
        }
        let (before, now) = (self.context.replace_settings(settings), self.context.settings());
        self.sessions.take_up_settings();
        if !now.downloads_like(&before) {
            install::restart_download(&self.context);
        }
        if !now.launches_like(&before) {
            self.context.last_seen.update(|seen| seen.server_version = None);
            self.sessions.replace_servers();
        } else if !(now.warm_start && now.reuse_sessions && now.provider_account().is_ok()) {
            self.sessions.dismiss_spares();
        }
    }

    /// A running server keeps the key that it was started with.
    pub(crate) fn note_changed_credential(&self, name: &str) {
        let settings = self.context.settings();
        if settings.key_variable() == Some(name) && settings.saved_key().is_none() {
            self.sessions.replace_servers();
        }
    }
}

/// The default settings but for this one.
fn read_one(name: &str, value: Value) -> Settings {
    Settings::read(Map::from_iter([(name.to_owned(), value)]))
}

/// The clean value of what was typed into a field, or null for the default.
pub(super) fn read_field(name: &str, typed: Value, current: &Settings) -> Result<Value, Failure> {
    let value = match typed.as_str().map(str::trim) {
        Some(key) if name == KEY_FIELD => return read_key(key),
        Some("") => Value::Null,
        Some(text) if text.starts_with(['[', '{']) => serde_json::from_str(text).unwrap_or(typed),
        Some(text) => password::restore(current.changed.get(name), text).into(),
        None if name == KEY_FIELD => return Ok(Value::Null),
        None => typed,
    };
    let settings = read_one(name, value);
    settings.check()?;
    // These would otherwise be refused only when they are used.
    match name {
        "proxy" => drop(settings.proxy.as_deref().map(|it| Route::choose(Some(it))).transpose()?),
        "downloadUrl" | "downloadSha256" => drop(locate::archive(&settings)?),
        "auth" => return Ok(settings.auth.map(|auth| auth.id()).into()),
        _ => {}
    }
    Ok(settings.changed.get(name).cloned().unwrap_or_default())
}

fn read_key(key: &str) -> Result<Value, Failure> {
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::new(
            Code::InvalidSetting,
            text!("Paste the whole key, with no spaces.", "请粘贴完整的密钥，不要带空格。"),
        ));
    }
    Ok(key.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_cleaned_or_refused_without_its_value() {
        let read = |name, typed| read_field(name, typed, &Settings::default());
        for (name, typed, clean) in [
            ("timeoutMs", json!("60_000"), json!(60_000)),
            ("models", json!(r#"["a", "b"]"#), json!(["a", "b"])),
            ("gcpProject", json!(" "), json!(null)),
            ("warmStart", json!(true), json!(null)),
            ("auth", json!("OAuth-Personal"), json!("oauth-personal")),
        ] {
            assert_eq!(read(name, typed).unwrap(), clean);
        }
        for (name, typed) in [
            ("proxy", "socks5://me:hunter2@p:1"),
            ("contextWindow", "many"),
            ("downloadSha256", "abc"),
            (KEY_FIELD, "hunter2 hunter2"),
        ] {
            assert!(!read(name, typed.into()).unwrap_err().message().contains("hunter2"));
        }
    }
}
