//! Asks Google Antigravity one question: `cargo run --example ask -- "Why is the sky blue?"`.

use dsh_adapter::{Adapter, Failure, Home};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let prompt = std::env::args().nth(1).unwrap_or_else(|| "Say hello.".to_owned());
    let adapter = Adapter::new(Default::default(), Home::from_env()?);
    let mut last_line = String::new();
    let on_progress = |step: dsh_adapter::Progress| {
        if step.to_string() != last_line {
            last_line = step.to_string();
            eprintln!("{last_line}");
        }
    };
    let outcome = adapter.ask(None, &prompt, on_progress, |text| print!("{text}")).await;
    adapter.shut_down().await;
    println!();
    outcome
}
