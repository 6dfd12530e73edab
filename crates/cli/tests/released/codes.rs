//! Every released error code keeps its spelling.

use dsh_adapter::Code;
use serde_json::json;

#[test]
fn each_code_is_spelled_as_it_was() {
    for (code, released) in [
        (Code::Aborted, "ABORTED"),
        (Code::Api, "ACP_API_ERROR"),
        (Code::AuthRequired, "ACP_AUTH_REQUIRED"),
        (Code::ContextWindowExceeded, "CONTEXT_WINDOW_EXCEEDED"),
        (Code::Disconnected, "ACP_DISCONNECTED"),
        (Code::Disposed, "ACP_DISPOSED"),
        (Code::EmptyResponse, "EMPTY_RESPONSE"),
        (Code::Ineligible, "ACP_INELIGIBLE"),
        (Code::InstallFailed, "ACP_INSTALL_FAILED"),
        (Code::InvalidModel, "ACP_INVALID_MODEL"),
        (Code::InvalidRequest, "ACP_INVALID_REQUEST"),
        (Code::InvalidSetting, "ACP_INVALID_SETTING"),
        (Code::LaunchFailed, "ACP_LAUNCH_FAILED"),
        (Code::McpUnsupported, "ACP_MCP_UNSUPPORTED"),
        (Code::NativeTools, "ACP_NATIVE_TOOLS_UNSUPPORTED"),
        (Code::NetworkSetup, "ACP_NETWORK_SETUP"),
        (Code::Quota, "ACP_QUOTA_EXHAUSTED"),
        (Code::RateLimit, "RATE_LIMIT"),
        (Code::Refused, "ACP_REFUSED"),
        (Code::Server, "SERVER"),
        (Code::SessionBusy, "ACP_SESSION_BUSY"),
        (Code::SessionFailed, "ACP_SESSION_FAILED"),
        (Code::SessionLimit, "ACP_SESSION_LIMIT"),
        (Code::Storage, "ACP_STORAGE_FAILED"),
        (Code::Timeout, "ACP_TIMEOUT"),
        (Code::ToolCatalogInvalid, "ACP_TOOL_CATALOG_INVALID"),
        (Code::ToolResultsMissing, "ACP_TOOL_RESULTS_MISSING"),
        (Code::Transport, "TRANSPORT"),
        (Code::UnsupportedOption, "UNSUPPORTED_OPTION"),
    ] {
        assert_eq!((code.as_str(), json!(code)), (released, json!(released)));
    }
}
