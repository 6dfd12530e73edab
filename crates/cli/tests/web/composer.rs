//! What the panel above the composer says in a conversation that is under way.

use testkit::sim::{Rule, Sim, browse, step};

use crate::browser::Browser;
use crate::ui::{DOCK, PILL};
use crate::{dsh_on, script};

#[test]
fn a_low_quota_warns_and_a_compaction_shows() {
    let summary = [step::wait_for("seen"), step::text("In short.")];
    let mut script = script().quota_left(9).signed_out();
    let cue = "acting as a compaction engine";
    let spent = Rule { times: Some(1), ..Rule::new(cue, [step::error_text(testkit::QUOTA)]) };
    script.rules.splice(..0, [spent, Rule::new(cue, summary)]);
    let sim = Sim::new(script.on("Hello", [step::text("Hi there. ".repeat(400))]));
    let dsh = dsh_on(&sim);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.send("Hello");
    browse(&page.sign_in_link()).unwrap();
    page.see(&format!("{DOCK} >> text=running low: 9% left · resets in 3 hours"));
    page.see(&format!("{PILL} >> text=9% left"));
    page.portray("quota-low");
    page.dismiss_dock();

    page.send("Go on");
    page.see_text("ACP_OK");
    page.send("/compact");
    page.see(&format!("{DOCK} >> text=quota is used up"));
    page.send("/compact");
    page.see(&format!("{DOCK} >> text=Summarising the conversation"));
    page.portray("compaction");
    sim.open_gate("seen");
    page.see_none(DOCK);
}
