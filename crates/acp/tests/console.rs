//! On Windows, an agent gets no console window.
#![cfg(windows)]

use std::{env, ffi::c_void, os::windows::process::CommandExt, process::Command};

use acp_driver::AgentProcess;

const ROLE: &str = "ACP_DRIVER_TEST_ROLE";
const CREATE_NEW_CONSOLE: u32 = 0x10;

#[expect(unsafe_code, reason = "the standard library can't tell")]
#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetConsoleWindow() -> *mut c_void;
}

fn this_test_as(role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env(ROLE, role);
    command
}

/// The owner has a window, which an ordinary child would share.
#[tokio::test]
async fn an_agent_has_no_console_window() {
    let has_window = !GetConsoleWindow().is_null();
    match env::var(ROLE).as_deref() {
        Ok("agent") => assert!(!has_window),
        Ok(_) => {
            assert!(has_window, "this system shows no console windows at all");
            let (agent, ..) = AgentProcess::spawn(this_test_as("agent")).unwrap();
            assert!(agent.exited().await.status.unwrap().success(), "the agent has a window");
        }
        Err(_) => {
            let owner = this_test_as("owner").creation_flags(CREATE_NEW_CONSOLE).output().unwrap();
            assert!(owner.status.success(), "{}", String::from_utf8_lossy(&owner.stdout));
        }
    }
}
