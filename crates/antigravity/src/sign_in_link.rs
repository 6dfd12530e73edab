//! The link that the server prints for a sign-in, and the address that a browser ends at.

use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use url::Url;

use super::stderr;

const LINK_LINE: &str = "Open the following link to authenticate";

/// The sign-in link in a line of the server's output, whatever words stand around it. We open it,
/// so it must be Google's.
pub fn link_in(line: &str) -> Option<String> {
    if stderr::may_quote_the_conversation(line) {
        return None;
    }
    line.match_indices("https://").find_map(|(at, _)| {
        let word = line[at..].split(|c: char| c.is_whitespace() || "\"'<>)".contains(c)).next()?;
        let link = Url::parse(word).ok()?;
        // A URL's host may hold signs that mean something to a shell.
        let is_plain =
            |host: &&str| host.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        let host = link.domain().filter(is_plain)?;
        let is_googles = host.ends_with(".google.com") || host.ends_with(".google");
        let is_sign_in = line.contains(LINK_LINE) || parameter(&link, "redirect_uri").is_some();
        (is_googles && is_sign_in).then(|| link.into())
    })
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Checks the address at which a browser on another machine failed, before we replay it on
/// loopback.
///
/// The server's listener takes a single request, so a wrong one would end the sign-in.
pub fn redirect_to_replay(link: &str, pasted: &str) -> Result<Url, Failure> {
    let wrong = |problem: dsh_turn::Text| {
        let next = text!(
            "Paste the whole address of the page that failed to load after you signed in.",
            "请粘贴登录后打不开的那个页面的完整地址。"
        );
        Failure::new(Code::AuthRequired, problem + next)
    };
    let pasted = pasted.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'<>".contains(c));
    let with_scheme = if pasted.to_ascii_lowercase().starts_with("http") {
        pasted.into()
    } else {
        format!("http://{pasted}")
    };
    let pasted = Url::parse(&with_scheme)
        .map_err(|_| wrong(text!("That is not an address.", "这不是一个地址。")))?;
    let link = Url::parse(link).ok();
    let expected =
        link.as_ref().and_then(|link| Url::parse(&parameter(link, "redirect_uri")?).ok());
    let is_loopback = |url: &Url| {
        url.scheme() == "http" && matches!(url.host_str(), Some("127.0.0.1" | "localhost"))
    };
    let Some(mut target) = expected.filter(|to| is_loopback(to) && is_loopback(&pasted)) else {
        return Err(wrong(text!(
            "The last page's address begins with http://127.0.0.1 or http://localhost, and that \
             does not.",
            "最后一个页面的地址以 http://127.0.0.1 或 http://localhost 开头，这个不是。"
        )));
    };
    if parameter(&pasted, "code").or_else(|| parameter(&pasted, "error")).is_none() {
        return Err(wrong(text!(
            "That address is incomplete: it has no sign-in code.",
            "这个地址不完整，缺少登录代码。"
        )));
    }
    let state = link.and_then(|link| parameter(&link, "state"));
    if pasted.port() != target.port() || parameter(&pasted, "state") != state {
        return Err(wrong(text!(
            "That address belongs to an earlier sign-in.",
            "这个地址属于更早的一次登录。"
        )));
    }
    target.set_query(pasted.query());
    Ok(target)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINK: &str = "https://accounts.google.com/o/oauth2/v2/auth?state=s1&redirect_uri=http%3A%2F%2F127.0.0.1%3A4321%2F";

    #[test]
    fn only_the_servers_own_link_to_google_is_taken() {
        let line = |link: &str| format!("{LINK_LINE} the ACP server: {link}\r");
        assert_eq!(link_in(&line(LINK)).as_deref(), Some(LINK));
        assert_eq!(link_in(&line("https://accounts.google.com@example.com/")), None);
        assert_eq!(link_in(&line("https://a\"b.google.com/")), None);
        for quoting in ["RAW WS MSG", "harness stderr"] {
            assert_eq!(link_in(&format!("{quoting}: {}", line(LINK))), None);
        }
    }

    #[test]
    fn the_link_is_known_by_its_address() {
        for line in [LINK.into(), format!("See https://google.com/help, or visit <{LINK}>.")] {
            assert_eq!(link_in(&line).as_deref(), Some(LINK));
        }
        assert_eq!(link_in("Terms: https://policies.google.com/terms"), None);
    }

    #[test]
    fn a_pasted_redirect_is_replayed_only_if_it_belongs_to_this_sign_in() {
        for pasted in
            [" http://127.0.0.1:4321/?state=s1&code=c\r\n", "\"localhost:4321/?state=s1&code=c\""]
        {
            assert_eq!(
                redirect_to_replay(LINK, pasted).unwrap().as_str(),
                "http://127.0.0.1:4321/?state=s1&code=c"
            );
        }
        for (pasted, problem) in [
            ("http://127.0.0.1:9/?state=s1&code=c", "an earlier sign-in"),
            (LINK, "begins with"),
            ("done", "begins with"),
            ("http://127.0.0.1:4321/?state=s2&code=c", "an earlier sign-in"),
            ("http://127.0.0.1:4321/?state=s1", "no sign-in code"),
            ("what now", "not an address"),
        ] {
            assert!(
                redirect_to_replay(LINK, pasted).unwrap_err().message().contains(problem),
                "{pasted}"
            );
        }
    }
}
