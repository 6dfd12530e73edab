//! All that can happen besides a question and its answer. A batch must meet every one.

macro_rules! twists {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Twist { $($name),* }

        impl Twist {
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];

            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),* }
            }
        }
    };
}

twists! {
    // DSH and its user.
    Stop Edit Rewind Fork Subagent Title Reminder Interjection OtherProvider NewSystemPrompt
    ModelSwitch ToolChange DirectoryChange Compaction CompactionBeforeResult Dispose
    SlowTool ResultNeverComes LongText ImitatedMarker Image UnreadableImage

    // The machine that all runs on.
    SidecarCrash CrashBetweenOutputs HostRestart ServerUpgrade TranscriptExpired Sleep

    // The server.
    Death OpenFails ConfigureFails ErrorText ProtocolError EmptyAnswer Refusal CutShort
    LongSilence Hang HangAfterAnswer LostEngine ClosedConversation SilentCompaction BuiltIn
    DroppedCall QueuedCall UnknownTool CallBetweenParts TextAfterCall LateUpdate CancelEndsAsUsual

    // What the others lead to.
    EagerServer LazyServer StopCrossesFinish MessageInParts CallDeadline AnswerLost Queued
    CallAfterItsTurn
}
