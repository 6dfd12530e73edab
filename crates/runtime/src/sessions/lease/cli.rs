//! Opening a session on the user's own CLI, whose sign-in is theirs to make.

use std::sync::Arc;
use std::time::Duration;

use acp_driver::schema::ListSessionsRequest;
use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;

use super::Lease;
use crate::context::Context;
use crate::progress::Reporter;
use crate::server::connection::{OpenError, Server};
use crate::sessions::Spec;
use crate::sessions::pool::Pool;
use crate::time;

/// Between looks at whether the user has signed in. Each starts the program anew.
const SIGN_IN_POLL: Duration = Duration::from_secs(3);
const MAX_PAGES: usize = 100;

impl Lease {
    pub(super) async fn open_on_cli(
        context: &Arc<Context>,
        pool: &Pool,
        spec: &Spec,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        let began = time::now();
        loop {
            match Self::open_in_next_seat(context, pool, spec, reporter).await {
                Ok(lease) => return Ok(lease),
                Err(OpenError::Failed(failure)) => return Err(failure),
                Err(OpenError::NeedsUser) => {}
            }
            if !spec.may_sign_in(context) || time::now() > began + context.settings().auth_timeout {
                return Err(agy_programs::cli::signed_out());
            }
            reporter.set(Some(Progress::CliSignIn));
            tokio::time::sleep(SIGN_IN_POLL).await;
        }
    }
}

/// `None` if the program does not say.
pub(super) async fn is_listed(context: &Context, server: &Server, session: &str) -> Option<bool> {
    server.announces("/sessionCapabilities/list").then_some(())?;
    let search = async {
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let request = ListSessionsRequest::new().cursor(cursor);
            let page = server.client.list_sessions(request).await.ok()?.raw;
            if page["sessions"].as_array()?.iter().any(|it| it["sessionId"] == session) {
                return Some(true);
            }
            cursor = page["nextCursor"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
            if cursor.is_none() {
                return Some(false);
            }
        }
        None
    };
    time::within(context.settings().request_timeout, search).await?
}
