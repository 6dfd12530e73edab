//! A row in the output of `doctor` or `check`.

use dsh_turn::failure::Code;
use dsh_turn::{Text, text};
use serde::{Serialize, Serializer};

/// One step of `doctor` or `check`. It holds no secret, address or home folder.
#[derive(Clone, Debug)]
pub struct Check {
    /// What was checked.
    pub step: Text,
    /// How it went.
    pub verdict: Verdict,
    /// How long it took.
    pub milliseconds: u64,
    /// The failure's code.
    pub code: Option<Code>,
    /// What was found, or the cause and the cure.
    pub detail: Text,
}

/// How a [`Check`] went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing to do.
    Ok,
    /// Worth knowing, but no obstacle.
    Note,
    /// A turn would fail here.
    Failed,
}

impl Check {
    /// As a row, whose column for the step is `width` wide.
    pub fn row(&self, width: usize) -> Text {
        let verdict = match self.verdict {
            Verdict::Ok => text!("ok", "正常"),
            Verdict::Note => text!("note", "提示"),
            Verdict::Failed => text!("FAILED", "失败"),
        };
        let code = self.code.map(|code| format!("{}: ", code.as_str())).unwrap_or_default();
        let row = |verdict: &str, step: &str, detail: &str| {
            let detail = detail.replace('\n', "\n       ");
            format!("{verdict:<6} {step:<width$} {:>6} ms  {code}{detail}", self.milliseconds)
        };
        let Self { step, detail, .. } = self;
        Text {
            en: row(&verdict.en, &step.en, &detail.en),
            zh: row(&verdict.zh, &step.zh, &detail.zh),
        }
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { step, verdict, milliseconds, code, detail } = self;
        let fields = serde_json::json!({
            "step": step.en, "verdict": verdict, "milliseconds": milliseconds, "code": code,
            "detail": detail.en, "zh": {"step": step.zh, "detail": detail.zh},
        });
        fields.serialize(serializer)
    }
}
