//! Which sessions an agent's record keeps from expiring.

use super::*;
use crate::server::machine;

const SESSIONS: [(&str, Option<&str>, u64); 6] = [
    ("agents-1", Some(""), 500),
    ("former-1", Some(""), 500),
    ("subagents-1", None, 500),
    ("providers-1", Some("held"), 500),
    ("old-side-call", Some(""), 500),
    ("new-side-call", Some(""), 2),
];

/// The sessions that a sweep leaves, once `write_record` has written an agent's record.
fn kept(write_record: impl FnOnce(PathBuf) -> std::io::Result<()>) -> Vec<&'static str> {
    let scratch = tempfile::tempdir().unwrap();
    let home = Home::at(scratch.path()).unwrap();
    let transcript = |session| home.server_data().join(format!("conversations/{session}.db"));
    for (session, record, hours) in SESSIONS {
        let record = record.map(|it| (home.session_records().join(format!("{session}.json")), it));
        for (file, content) in record.into_iter().chain([(transcript(session), "x")]) {
            fs_err::create_dir_all(file.parent().unwrap()).unwrap();
            fs_err::write(&file, content).unwrap();
            let file = std::fs::File::options().write(true).open(file).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
        }
    }
    fs_err::create_dir(home.agent_records()).unwrap();
    write_record(home.agent_records().join("a.json")).unwrap();
    machine::context(Settings::default(), home.clone()).system.tidy();
    SESSIONS.iter().map(|it| it.0).filter(|it| transcript(it).exists()).collect()
}

#[test]
fn what_any_record_may_name_stays_and_the_rest_expires() {
    let record = r#"{"version": 2, "program": "server", "session": "agents-1",
            "former": [{"program": "server", "session": "former-1"}]}"#;
    assert_eq!(kept(|_| Ok(())), [""; 0]);
    assert_eq!(kept(|it| fs_err::write(it, record)), ["agents-1", "former-1", "subagents-1"]);

    let torn = kept(|file| fs_err::write(file, &record[..60]));
    assert_eq!(torn, ["agents-1", "subagents-1", "new-side-call"]);
    let unreadable = kept(fs_err::create_dir);
    assert_eq!((unreadable.len(), unreadable.contains(&"providers-1")), (5, false));
}
