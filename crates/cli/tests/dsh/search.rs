//! DSH's `web_search`, with no DeepSeek key.

use serde_json::json;
use testkit::deepseek::DeepSeek;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply, Request};
use testkit::sim::{Script, step};
use testkit::site::{REDIRECTS, Site};
use testkit::{Shape, assert_says};

/// Answers the search session and Google's search, if the request is either's.
pub(crate) fn google(request: &Request) -> Option<Reply> {
    if request.is_search() {
        let name = if request.transcript().contains("otters") { "otters" } else { "dead" };
        let link = format!("{REDIRECTS}/{name}");
        return Some(Reply::grounded(&format!("All about {name}."), &[("site.test", &link)]));
    }
    if request.tool_names() != ["search_web"] {
        return None;
    }
    if request.new_result().is_some() {
        return Some(Reply::hang());
    }
    let queries: Vec<String> = serde_json::from_str(request.prompt().lines().last()?).unwrap();
    queries
        .iter()
        .map(|query| Reply::function("search_web", json!({"query": query})))
        .reduce(Reply::then)
}

fn researcher(request: &Request) -> Reply {
    google(request).unwrap_or_else(|| match request.new_result() {
        None => Reply::call("web_search", json!({"queries": ["otters", "voles"]})),
        Some(result)
            if result.contains("http://site.test/otters") && !result.contains("The page") =>
        {
            Reply::call("web_fetch", json!({"url": "http://site.test/otters"}))
        }
        Some(result) => Reply::text(result),
    })
}

#[test]
fn the_model_searches_for_two_things_at_once_and_fetches_a_source() {
    let (engine, site) = (Engine::new(Shape::V1_5_2, researcher), Site::start());
    let dsh = Dsh::new().with_server(engine.command());
    let dsh = dsh.with_env("HTTP_PROXY", site.proxy()).with_env("HTTPS_PROXY", site.proxy());
    let sdk = dsh.sdk();
    let turn = sdk.conversation().ask("My secret plan needs facts.");
    assert_says(&turn.answer(), &["The page otters."]);
    let found = &turn.tool_results()[0].text;
    assert_says(found, &["All about otters.", "All about dead.", &format!("{REDIRECTS}/dead")]);
    let mut asked = site.asked();
    asked.sort();
    assert_eq!(asked, ["otters", "redirect dead", "redirect otters"]);

    let requests = engine.requests();
    let relays: Vec<_> = requests.iter().filter(|it| it.tool_names() == ["search_web"]).collect();
    assert!(relays.iter().all(|relay| relay.count("secret plan") + relay.count("DeepSeek") == 0));
    assert_eq!(relays.iter().filter(|relay| relay.new_result().is_none()).count(), 1);
}

#[test]
fn with_the_setting_off_the_search_is_dshs_own() {
    let engine = Engine::new(Shape::V1_5_2, researcher);
    let dsh = Dsh::new().with_server(engine.command()).with_settings(json!({"webSearch": false}));
    assert_says(&dsh.sdk().conversation().ask("Look it up.").answer(), &["DEEPSEEK_API_KEY"]);
    assert!(!engine.requests().iter().any(Request::is_search));
}

#[test]
fn a_conversation_on_another_provider_searches_as_before() {
    let engine = Engine::new(Shape::V1_5_2, researcher);
    let search = step::call("web_search", json!({"queries": ["otters"]}));
    let script = Script::new().on("Look it up.", [search]).on("", [step::text("Done.")]);
    let deepseek = DeepSeek::new(script);
    let dsh = Dsh::new().with_server(engine.command());
    let dsh = deepseek.env().into_iter().fold(dsh, |dsh, (name, value)| dsh.with_env(name, value));
    let sdk = dsh.sdk_with(json!({"provider": "deepseek-official", "model": "deepseek-flash"}));
    assert_eq!(sdk.conversation().ask("Look it up.").answer(), "Done.");
    assert_says(&deepseek.calls()[1].input, &["search", "otters"]);
    assert_eq!((deepseek.calls().len(), engine.requests().len()), (3, 0));
}

/// DSH takes the queries' sources in turns, drops a repeated address and stops at eight.
#[test]
fn every_mark_leads_to_its_own_source_after_dsh_has_merged_the_queries() {
    let pages = |animal: &str| -> Vec<String> {
        let own = (1..if animal == "otters" { 10 } else { 3 }).map(|n| format!("{animal}{n}"));
        own.chain(["both".into()]).collect()
    };
    let engine = Engine::new(Shape::V1_5_2, move |request| {
        if request.is_search() {
            let animal = if request.transcript().contains("otters") { "otters" } else { "voles" };
            let links: Vec<_> =
                pages(animal).iter().map(|page| format!("{REDIRECTS}/{page}")).collect();
            let sources: Vec<_> = links.iter().map(|link| ("site.test", &**link)).collect();
            return Reply::grounded(&format!("All about {animal}."), &sources);
        }
        google(request).unwrap_or_else(|| match request.new_result() {
            None => Reply::call("web_search", json!({"queries": ["otters", "voles"]})),
            Some(_) => Reply::text("Done."),
        })
    });
    let site = Site::start();
    let dsh = Dsh::new().with_server(engine.command());
    let dsh = dsh.with_env("HTTP_PROXY", site.proxy()).with_env("HTTPS_PROXY", site.proxy());
    let sdk = dsh.sdk();
    let turn = sdk.conversation().ask("Look them up.");
    let found = &turn.tool_results()[0].text;
    for animal in ["otters", "voles"] {
        let (_, from_claim) = found.split_once(&format!("about {animal}")).unwrap();
        let claim = from_claim.lines().next().unwrap();
        let marks = claim.split(|c: char| !c.is_ascii_digit()).filter(|mark| !mark.is_empty());
        let cited = marks.map(|mark| {
            let listed = from_claim.lines().find(|line| line.starts_with(&format!("[{mark}] [")));
            listed.and_then(|line| line.strip_suffix(')')?.rsplit('/').next()).unwrap_or_default()
        });
        assert_eq!(Vec::from_iter(cited), pages(animal), "{found}");
    }
}
