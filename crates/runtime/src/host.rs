//! What the runtime needs of DSH.

use std::fmt::Debug;
use std::future::ready;

use dsh_turn::agent::Access;
use dsh_turn::history::Image;

use crate::store::last_host::HostReport;
use crate::system::Later;

/// A question resolves to `None` if DSH has no answer. Await it through `Context::ask_host`, which
/// sets the deadline.
pub trait Host: Debug + Send + Sync {
    /// Whether there is a DSH at all.
    fn is_present(&self) -> bool;
    fn describe(&self) -> Later<Option<HostReport>>;
    fn credential(&self, name: &str) -> Later<Option<String>>;
    /// The image's bytes, in base64.
    fn read_image(&self, image: &Image) -> Later<Option<String>>;
    fn access_mode(&self, conversation: &str) -> Later<Option<Access>>;

    fn note_models_changed(&self) -> Later<()>;
    /// Has DSH begin a turn in the conversation, with no message of the person's.
    fn open_turn(&self, conversation: &str) -> Later<()>;
}

/// The command line runs with no DSH.
#[derive(Debug)]
pub(crate) struct NoHost;

impl Host for NoHost {
    fn is_present(&self) -> bool {
        false
    }

    fn describe(&self) -> Later<Option<HostReport>> {
        Box::pin(ready(None))
    }

    fn credential(&self, _: &str) -> Later<Option<String>> {
        Box::pin(ready(None))
    }

    fn read_image(&self, _: &Image) -> Later<Option<String>> {
        Box::pin(ready(None))
    }

    fn access_mode(&self, _: &str) -> Later<Option<Access>> {
        Box::pin(ready(None))
    }

    fn note_models_changed(&self) -> Later<()> {
        Box::pin(ready(()))
    }

    fn open_turn(&self, _: &str) -> Later<()> {
        Box::pin(ready(()))
    }
}
