//! All that can happen besides a question and its answer. A batch must meet every one.

macro_rules! mishaps {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Mishap { $($name),* }

        impl Mishap {
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

mishaps! {
    // Those that disturb no turn.
    Subagent Title Command Reminder LongText ImitatedMarker Image TextAfterCall Typing OneAtATime Search Review QueuedCall

    // DSH and its user.
    Stop Edit Rewind Fork Interjection OtherProvider NewSystemPrompt ModelSwitch ToolChange
    DirectoryChange Compaction CompactionBeforeResult Dispose SlowTool ResultNeverComes
    UnreadableImage Restart Crowd
    // Agent mode.
    AgentOnServer AgentOnCli Schedule RetriedStep SkippedCard BackgroundCommand UnaskedAction UnpromptedWork
    RoomyMachine Steering AgentsSubagent Timer StartOver MessageHeld
    NoSandbox ShellDamaged ShellBypassed ReleasedCommand

    // The machine that all runs on.
    SidecarCrash Shutdown ServerUpgrade TranscriptExpired Sleep DiskFull NoDescriptors Panic
    NotInstalled DownloadFails

    // The server.
    SignedOut TokenExpires SignInAbandoned Death RequestFails RequestHangs ErrorText EmptyAnswer
    EndlessEmptyReplies Refusal CutShort LongSilence Hang LostEngine ClosedConversation
    SilentCompaction SilentRetry BuiltIn DroppedCall UnknownTool CallBetweenParts LateUpdate
    WrittenCall BareRefusal BrokenStream CancelEndsAsUsual SkippedCall LateUsage

    // What the others lead to.
    EagerServer LazyServer MessageInParts Batch HandOver Resume
}

impl Mishap {
    pub(super) fn is_harmless(self) -> bool {
        self <= Self::QueuedCall || self >= Self::EagerServer
    }

    /// These hold a session or a process for minutes.
    pub(super) const STALLS: &[Self] = &[
        Self::AgentOnServer,
        Self::AgentOnCli,
        Self::RequestHangs,
        Self::LongSilence,
        Self::Hang,
        Self::SilentRetry,
        Self::ClosedConversation,
    ];
}
