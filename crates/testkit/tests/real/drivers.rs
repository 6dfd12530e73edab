//! The fixture's own guarantees. What they drive is tested with the plugin.

use testkit::dsh::{Dsh, Signal};
use testkit::http;

#[test]
fn a_grandchild_is_found_until_it_ends() {
    let (dsh, other) = (Dsh::new(), Dsh::new());
    let orphan = "require('child_process')
        .spawn(process.execPath, ['-e', 'setTimeout(() => {}, 6e5)'], {detached: true, stdio: \
'ignore'})
        .unref()";
    dsh.spawn(dsh.command("node").args(["-e", orphan])).wait().answer();

    let left = dsh.processes();
    assert!(matches!(&left[..], [only] if only.command.contains("setTimeout")), "{left:?}");
    assert_eq!(other.processes(), []);
    left[0].signal(Signal::Kill);
    dsh.assert_no_processes();
}

#[test]
fn the_web_ui_serves_at_the_address_given() {
    let dsh = Dsh::new();
    let web = dsh.web();
    let response = http::get(&web.url).unwrap();
    // The token is traded for a cookie.
    assert!(response.headers().contains_key("set-cookie"), "{response:?}");
    assert!(!web.process.stderr().contains("workspace-controller"), "{}", web.process.stderr());
    assert_eq!(dsh.outbound_requests(), [""; 0]);
}
