//! Applies the model, the effort and the tools to a session.

use std::time::Duration;

use acp_driver::Error;
use agy_programs::models::ModelCatalog;
use agy_programs::options::{MODEL_OPTION, Options};
use deferred_mcp::Tool;
use dsh_turn::conversation::Dialect;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::request::{DEFAULT_MODEL, Selection, Setup};
use dsh_turn::tools::ENGINES_ARGUMENTS;
use dsh_turn::{Text, text};
use serde_json::{Map, Value, json};

use super::Lease;
use crate::context::Doing;
use crate::log::Timed;
use crate::store::model_catalog;
use crate::time;

const MODE_OPTION: &str = "mode";
/// The only mode in which the server asks before it runs a tool.
const ASKING_MODE: &str = "default";
const INVALID_PARAMS: i64 = -32602;
/// Longer than the engine takes to reopen its notification stream.
const RELIST: Duration = Duration::from_secs(3);

impl Lease {
    pub(crate) async fn configure(&mut self, setup: &Setup) -> Result<(), Failure> {
        self.select(&setup.selection).await?;
        self.tools = setup.tools.clone();
        let Some(endpoint) = &self.endpoint else { return Ok(()) };
        let tools = self.tools.published().iter();
        let tools = tools.map(|tool| {
            Tool::new(tool.name.clone(), tool.description.clone(), self.declared(&tool.parameters))
        });
        let relisted = endpoint.set_tools(tools.collect()).map_err(|error| {
            Failure::new(Code::ToolCatalogInvalid, Text::verbatim(error.to_string()))
        })?;
        time::within(RELIST, relisted).await;
        Ok(())
    }

    /// The engine would declare its two arguments at 450 bytes a tool, but keeps a shorter form.
    fn declared(&self, schema: &Map<String, Value>) -> Map<String, Value> {
        let mut schema = schema.clone();
        if let Some(Value::Object(properties)) = schema.get_mut("properties")
            && self.server.dialect == Dialect::Eager
        {
            properties
                .extend(ENGINES_ARGUMENTS.map(|name| (name.to_owned(), json!({"type": "string"}))));
        }
        schema
    }

    pub(crate) async fn select(&mut self, selection: &Selection) -> Result<(), Failure> {
        self.catch_up().await;
        if self.options.current(MODE_OPTION).is_some() {
            self.set_option(MODE_OPTION, ASKING_MODE).await?;
        }
        let (models, settings) = (self.models.clone(), self.context.settings());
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
        let (model, effort) = models.choose(id, selection.effort.as_deref())?;
        self.set_option(MODEL_OPTION, self.options.model_value(model, effort, self.server.dialect))
            .await?;
        let wanted = effort.map(|effort| effort.id.as_str()).or(selection.effort.as_deref());
        match wanted.and_then(|wanted| self.options.effort_value(wanted)).map(str::to_owned) {
            Some(level) => self.set_option(self.options.effort_option(), &level).await,
            None => Ok(()),
        }
    }

    async fn set_option(&mut self, option: &str, value: &str) -> Result<(), Failure> {
        // A change of model restarts the session's engine.
        if self.options.current(option) == Some(value) {
            return Ok(());
        }
        let handle = self.acp.handle();
        let request =
            Timed::call("session/set_config_option", handle.set_config_option(option, value));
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
    pub(super) async fn adopt_options(&mut self, options: Value) {
        self.options = Options(options);
        let mut models = ModelCatalog::read(&self.options, &self.variants);
        if models.models.is_empty() {
            return;
        }
        models.inherit(&self.models);
        // An old session that repeats itself must not undo what a newer one has learnt.
        if models != self.models {
            self.models = models.clone();
            let program = self.server.class.program();
            if self
                .context
                .unblock(move |context| model_catalog::save(context, program, &models))
                .await
            {
                self.context.tell_host("modelsChanged", json!({})).await;
            }
        }
    }
}
