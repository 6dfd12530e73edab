//! How many bytes a greeting's request takes, with DSH's own provider and with the plugin.

use crate::Shape;
use crate::deepseek::DeepSeek;
use crate::dsh::Dsh;
use crate::engine::{Engine, Reply};
use crate::sim::{Script, step};

/// What reaches the model: from DSH's own provider, and from Google's real engine.
pub fn request_bytes() -> [usize; 2] {
    let endpoint = DeepSeek::new(Script::new().on("", [step::text("Hello.")]));
    let own = endpoint.serving(Dsh::new());
    DeepSeek::sdk(&own).conversation().ask("Say hello.").answer();

    let engine = Engine::new(Shape::V1_5_2, |_| Reply::text("Hello."));
    let plugin = Dsh::new().with_server(engine.command());
    plugin.sdk().conversation().ask("Say hello.").answer();
    // Both name their folders several times, which must not make the figure depend on the machine.
    let temp = std::env::temp_dir();
    let requests =
        [endpoint.calls().remove(0).for_the_model, engine.last_request().for_the_model()];
    requests.map(|it| it.replace(&*temp.to_string_lossy(), "/tmp").len())
}
