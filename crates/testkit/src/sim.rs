//! A simulated Antigravity ACP server: a real executable, scripted by data.
//!
//! A test writes a [`Script`], whose rules answer the model's input with [`Step`]s. [`Sim`] keeps
//! it in a scratch folder and says how to launch the server. Every process appends to one [`Log`].
//!
//! ```no_run
//! use serde_json::json;
//! use testkit::sim::{Script, Sim, step};
//!
//! let sim = Sim::new(
//!     Script::new()
//!         .on("list files", [step::call("bash", json!({"command": "ls"}))])
//!         .on("Cargo.toml", [step::text("A Rust project.")]),
//! );
//! // Run the product with `sim.settings()` or `sim.env()`, then:
//! assert_eq!(sim.log().model_calls().len(), 2);
//! sim.assert_clean();
//! ```

pub mod act;
mod archive;
mod browser;
mod fixture;
mod folder;
mod log;
mod mirror;
mod platform;
mod process;
mod rule;
mod schema;
mod script;
mod server;
pub mod step;
mod surroundings;

pub use archive::Archive;
pub use browser::{browse, redirect_address};
pub use fixture::Sim;
pub use log::{
    Entry, Event, Image, Launch, Log, ModelCall, Permission, Received, Record, SessionOpened, Tool,
    ToolResult, Violation, now_micros,
};
pub use mirror::Mirror;
pub use process::run as run_server;
pub use rule::Rule;
pub use script::{
    Action, Exit, Ignored, Intercept, Latency, LaunchFailure, Model, Script, SignIn, Stream,
    TerminalConversation,
};
pub use server::serve;
pub use step::Step;
pub use surroundings::{Later, Socket, Surroundings};
