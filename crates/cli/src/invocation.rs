//! What the user must type to run this binary, which a plugin's install does not put on the `PATH`.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

const NAME: &str = env!("CARGO_BIN_NAME");

pub(crate) fn of_this_binary() -> String {
    let real = |path: &Path| path.canonicalize().ok();
    let Ok(binary) = std::env::current_exe() else { return NAME.to_owned() };
    if which::which(NAME).is_ok_and(|found| real(&found) == real(&binary)) {
        return NAME.to_owned();
    }
    let binary = if cfg!(windows) { binary.with_extension("") } else { binary };
    typed(&launcher(&binary).unwrap_or(binary))
}

/// The script that pnpm puts in a profile, whose path is shorter and outlasts an upgrade.
fn launcher(binary: &Path) -> Option<PathBuf> {
    let modules = binary.ancestors().filter(|folder| folder.ends_with("node_modules"));
    let script =
        modules.map(|folder| folder.join(".bin").join(NAME)).filter(|it| it.exists()).last();
    script.filter(|_| cfg!(unix) && which::which("node").is_ok())
}

/// `program` as one word of sh, or of PowerShell on Windows. It does not show the user's name.
pub(crate) fn typed(program: &Path) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let (tilde, rest) = match home.and_then(|home| program.strip_prefix(home).ok()) {
        Some(rest) => (format!("~{MAIN_SEPARATOR}"), rest.to_string_lossy()),
        None => (String::new(), program.to_string_lossy()),
    };
    if rest.chars().all(|c| c.is_alphanumeric() || c == MAIN_SEPARATOR || "-_.:".contains(c)) {
        format!("{tilde}{rest}")
    } else if cfg!(windows) {
        format!("& '{tilde}{}'", rest.replace('\'', "''"))
    } else {
        format!("{tilde}'{}'", rest.replace('\'', r"'\''"))
    }
}
