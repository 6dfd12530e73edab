//! The figures in the Markdown that the server prints for `/usage`.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

/// Models that share their limits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub limits: Vec<Limit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    /// Google's word for the period, such as `Weekly`.
    pub period: String,
    pub percent_left: u8,
    /// In seconds since 1970.
    pub resets_at: Option<u64>,
}

impl Group {
    /// A group is named after its makers' brands: "Gemini Models", "Claude and GPT models".
    pub fn covers(&self, model: &str) -> bool {
        let brand = model.split('-').next().unwrap_or_default();
        self.name.split_whitespace().any(|word| word.eq_ignore_ascii_case(brand))
    }
}

/// Lines that are not understood are passed over.
pub fn groups(report: &str) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for line in plain_text(report).lines() {
        if let Some(name) = line.strip_prefix("- ") {
            groups.push(Group { name: name.trim().to_owned(), limits: Vec::new() });
        } else if let Some(group) = groups.last_mut() {
            group.limits.extend(limit(line));
        }
    }
    groups.retain(|group| !group.limits.is_empty());
    groups
}

pub fn plain_text(report: &str) -> String {
    let lines = report.lines().map(|line| match line.strip_prefix('#') {
        Some(heading) => heading.trim_start_matches(['#', ' ']),
        None => line,
    });
    lines.collect::<Vec<_>>().join("\n").replace('*', "")
}

/// From `- Weekly Limit Remaining: 99% remaining (resets Oct 17, 2026, 08:22 UTC)`.
fn limit(line: &str) -> Option<Limit> {
    let (label, figures) = line.trim().strip_prefix("- ")?.split_once(':')?;
    let (percent, rest) = figures.split_once('%')?;
    Some(Limit {
        period: label.trim_end_matches(" Limit Remaining").to_owned(),
        percent_left: percent.trim().parse::<f32>().ok()?.clamp(0.0, 100.0) as u8,
        resets_at: rest.split_once("resets ").and_then(|(_, date)| seconds_since_1970(date)),
    })
}

fn seconds_since_1970(date: &str) -> Option<u64> {
    let date = DateTime::strptime("%b %d, %Y, %H:%M UTC", date.split(')').next()?).ok()?;
    Offset::UTC.to_timestamp(date).ok()?.as_second().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "### Session Usage\n- **Session total:** data not available yet\n\n\
        ### Quota Limits\n- **Gemini Models**\n  *(Models within this group: Gemini Flash)*\n  \
        - **Weekly Limit Remaining:** 99% remaining (resets Oct 17, 2026, 08:22 UTC)\n  \
        - **Five Hour Limit Remaining:** 7.5% remaining (resets soon)\n\
        - **Claude and GPT models**\n  \
        - **Weekly Limit Remaining:** 0% remaining (resets Mar 1, 2028, 00:00 UTC)";

    #[test]
    fn each_group_has_its_limits_and_their_resets() {
        let limit = |period: &str, percent_left, resets_at| Limit {
            period: period.to_owned(),
            percent_left,
            resets_at,
        };
        let [gemini, others] = &groups(REPORT)[..] else { panic!("two groups") };
        assert_eq!(
            gemini.limits,
            [limit("Weekly", 99, Some(1_792_225_320)), limit("Five Hour", 7, None)]
        );
        assert_eq!(others.limits, [limit("Weekly", 0, Some(1_835_481_600))]);
        assert!(gemini.covers("gemini-3.1-pro") && !gemini.covers("gpt-oss"));
        assert!(others.covers("gpt-oss"));
        assert!(!plain_text(REPORT).contains(['*', '#']));
    }

    #[test]
    fn another_text_has_no_groups() {
        assert_eq!(groups("- Quota\n  - Weekly: unknown\n  - 5%: (resets Jan 1, 0, 0:0 UTC)"), []);
    }
}
