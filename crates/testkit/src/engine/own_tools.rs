//! Calls of the engine's own tools, which really run in agent mode.

use std::path::Path;

use serde_json::{Value, json};

use super::reply::{Reply, Step};

impl Reply {
    /// Runs a command, and waits 10 s for it before going on.
    pub fn run_command(line: &str, folder: &Path) -> Reply {
        let call = json!({"CommandLine": line, "Cwd": folder, "WaitMsBeforeAsync": 10_000});
        Reply::function("run_command", call)
    }

    /// Reads a file.
    pub fn view_file(file: impl AsRef<Path>) -> Reply {
        Reply::function("view_file", json!({"AbsolutePath": file.as_ref()}))
    }

    /// Writes a whole file, over any that is there.
    pub fn write_file(file: &Path, content: &str) -> Reply {
        let call = json!({"TargetFile": file, "CodeContent": content, "Overwrite": true, "Description": "Done"});
        Reply::function("write_to_file", call)
    }

    /// Replaces each `old` in the first nine lines of a file.
    pub fn replace_in_file(file: &Path, old: &str, new: &str) -> Reply {
        let call = json!({
            "TargetFile": file, "TargetContent": old, "ReplacementContent": new,
            "StartLine": 1, "EndLine": 9, "AllowMultiple": true, "Instruction": "Do", "Description": "Done",
        });
        Reply::function("replace_file_content", call)
    }

    /// Sets an argument of the call that this reply ends with.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Reply {
        let Some(Step::Function { arguments, .. }) = self.steps.last_mut() else {
            panic!("{self:?} does not end with a call")
        };
        arguments[name] = value.into();
        self
    }
}
