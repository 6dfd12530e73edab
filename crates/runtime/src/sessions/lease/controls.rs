//! A session's model, its effort and its mode.

use std::sync::Arc;

use acp_driver::{Error, SessionHandle};
use agy_programs::models::ModelCatalog;
use agy_programs::options::{MODEL_OPTION, Options};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::request::{DEFAULT_MODEL, Selection};
use dsh_turn::text;
use serde_json::Value;

use crate::context::{Context, Doing};
use crate::log::Timed;
use crate::server::connection::Server;
use crate::shared::Shared;
use crate::store::model_catalog;

const MODE_OPTION: &str = "mode";
/// The only mode in which the server asks before it runs a tool.
const ASKING_MODE: &str = "default";
const INVALID_PARAMS: i64 = -32602;

/// Its clones share it, so one can set the model while the session's events are being read.
#[derive(Clone, Debug)]
pub(crate) struct Controls {
    context: Arc<Context>,
    server: Arc<Server>,
    session: SessionHandle,
    options: Shared<Options>,
    models: Shared<ModelCatalog>,
    /// `models.availableModels`, which only the reply that opens a session has.
    variants: Arc<Value>,
}

impl Controls {
    /// `reply` is the one that opened the session.
    pub(super) async fn new(
        context: &Arc<Context>,
        server: &Arc<Server>,
        session: SessionHandle,
        reply: &mut Value,
        is_new: bool,
    ) -> Self {
        let program = server.class.program();
        let mut models = context.unblock(move |context| model_catalog::of(context, program)).await;
        if is_new {
            // Only a new session is sure to start on the program's default.
            models = ModelCatalog { models: models.models, ..ModelCatalog::default() };
        }
        let variants = reply.pointer_mut("/models/availableModels").map(Value::take);
        let controls = Self {
            context: context.clone(),
            server: server.clone(),
            session,
            options: Shared::default(),
            models: Shared::new(models),
            variants: Arc::new(variants.unwrap_or_default()),
        };
        controls.adopt_options(reply["configOptions"].take()).await;
        controls
    }

    pub(crate) fn models<R>(&self, read: impl FnOnce(&ModelCatalog) -> R) -> R {
        self.models.read(read)
    }

    /// Takes up the options, if that is what `update` brings.
    pub(crate) async fn read_update(&self, update: &mut Value) {
        if update["sessionUpdate"] == "config_option_update" {
            self.adopt_options(update["configOptions"].take()).await;
        }
    }

    pub(crate) async fn select(&self, selection: &Selection) -> Result<(), Failure> {
        if self.options.read(|options| options.has(MODE_OPTION)) {
            self.set_option(MODE_OPTION, ASKING_MODE).await?;
        }
        let (models, settings) = (self.models.get(), self.context.settings());
        let named =
            Some(selection.model.as_str()).filter(|model| !["", DEFAULT_MODEL].contains(model));
        let id = match named.or(settings.default_model.as_deref()) {
            Some(id) => id,
            None if models.find(&models.default_model).is_some() => &models.default_model,
            None => return Ok(()),
        };
        let program = self.server.class.program();
        if models.find(id).is_none()
            && self
                .context
                .unblock(move |it| model_catalog::of(it, program))
                .await
                .find(id)
                .is_some()
        {
            // DSH's retry resumes the session in a process that knows the model.
            let message = text!(
                "The list of models has changed since this session opened. Send the message again.",
                "此会话打开之后，模型列表有了变化。请重新发送消息。"
            );
            return Err(Failure::new(Code::Disconnected, message));
        }
        if models.find(id).is_none() {
            let id = id.to_owned();
            let elsewhere = move |it: &_| model_catalog::offered_elsewhere(it, program, &id);
            self.context.unblock(elsewhere).await.map_or(Ok(()), Err)?;
        }
        let (model, effort) = models.choose(id, selection.effort.as_deref())?;
        let value =
            self.options.read(|it| it.model_value(model, effort, self.server.dialect).to_owned());
        self.set_option(MODEL_OPTION, &value).await?;
        let wanted = effort.map(|effort| effort.id.as_str()).or(selection.effort.as_deref());
        let level = |it: &Options| Some((it.effort_option(), it.effort_value(wanted?)?.to_owned()));
        match self.options.read(level) {
            Some((option, level)) => self.set_option(option, &level).await,
            None => Ok(()),
        }
    }

    async fn set_option(&self, option: &str, value: &str) -> Result<(), Failure> {
        // A change of model restarts the session's engine.
        if self.options.read(|options| options.current(option) == Some(value)) {
            return Ok(());
        }
        // If nobody waits for the reply, the option may have either value.
        self.options.update(|options| options.forget_value(option));
        let request =
            Timed::call("session/set_config_option", self.session.set_config_option(option, value));
        match self.context.in_time(Doing::Configuring, request).await? {
            Ok(mut reply) => {
                self.adopt_options(reply.raw["configOptions"].take()).await;
                Ok(())
            }
            Err(Error::Agent(error)) if error.code == INVALID_PARAMS && option == MODEL_OPTION => {
                let text = text!(
                    "Google's server refused the model. Pick another.",
                    "Google 的服务端拒绝了这个模型。请换一个。"
                );
                Err(Failure::new(Code::InvalidModel, text).quoting(&error.message))
            }
            Err(error) => Err(self.server.failure(Doing::Configuring, error).await),
        }
    }

    /// Takes the options as the server now reports them, and keeps the stored catalog in step.
    async fn adopt_options(&self, options: Value) {
        let options = Options(options);
        let mut models = ModelCatalog::read(&options, &self.variants);
        self.options.set(options);
        if models.models.is_empty() {
            return;
        }
        let known = self.models.get();
        models.inherit(&known);
        // An old session that repeats itself must not undo what a newer one has learnt.
        if models != known {
            self.models.set(models.clone());
            let program = self.server.class.program();
            if self
                .context
                .unblock(move |context| model_catalog::save(context, program, &models))
                .await
            {
                self.context.host.note_models_changed().await;
            }
        }
    }
}
