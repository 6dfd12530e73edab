//! The figures in the Markdown that the server prints for `/usage`.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

const RESET_FORMAT: &str = "%b %d, %Y, %H:%M UTC";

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

/// The group whose limits apply to `model`.
///
/// A group is named after one model, as "Gemini 4 Argon" is, or after brands, as "Claude and GPT
/// models" is.
pub fn group_of<'a>(groups: &'a [Group], model: &str) -> Option<&'a Group> {
    let brand = model.split('-').next().unwrap_or_default();
    let names = || groups.iter().map(|group| (group, group.name.to_lowercase()));
    let own = names().find(|(_, name)| model.starts_with(&name.replace(' ', "-")));
    let is_of_brand =
        |name: &str| name.ends_with("models") && name.split(' ').any(|it| it == brand);
    own.or_else(|| names().find(|(_, name)| is_of_brand(name))).map(|(group, _)| group)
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

/// In the form of the server's report, for figures that came without one.
pub fn describe(groups: &[Group]) -> String {
    let limit = |Limit { period, percent_left, resets_at }: &Limit| {
        let time = resets_at.and_then(|it| jiff::Timestamp::from_second(it.try_into().ok()?).ok());
        let reset =
            time.map(|it| format!(" (resets {})", it.strftime(RESET_FORMAT))).unwrap_or_default();
        format!("\n  - {period} Limit Remaining: {percent_left}% remaining{reset}")
    };
    let group =
        |it: &Group| format!("- {}{}", it.name, it.limits.iter().map(limit).collect::<String>());
    groups.iter().map(group).collect::<Vec<_>>().join("\n")
}

/// When the quota comes back, in seconds since 1970, if the words of a refusal at `now` tell.
pub fn reset_time(words: &str, now: u64) -> Option<u64> {
    let after = |label: &str| {
        let rest = words.split_once(label)?.1.lines().next()?;
        Some(rest.split(". ").next()?.trim_end_matches('.'))
    };
    if let Some(date) = after("reset on ") {
        return seconds_since_1970("%b %d, %Y %H:%M UTC", date);
    }
    let wait: jiff::Span = after("reset in ").or_else(|| after("resets in "))?.parse().ok()?;
    let wait = wait.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
    now.checked_add(wait.as_secs().try_into().ok()?)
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
        resets_at: rest
            .split_once("resets ")
            .and_then(|(_, date)| seconds_since_1970(RESET_FORMAT, date)),
    })
}

fn seconds_since_1970(format: &str, date: &str) -> Option<u64> {
    let date = DateTime::strptime(format, date.split(')').next()?).ok()?;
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
        let argon = Group { name: "Gemini 4 Argon".into(), limits: Vec::new() };
        let all = [argon.clone(), gemini.clone(), others.clone()];
        let found = ["gemini-3.1-pro", "gpt-oss", "gemini-4-argon"].map(|it| group_of(&all, it));
        assert_eq!(found, [gemini, others, &argon].map(Some));
        assert!(!plain_text(REPORT).contains(['*', '#']));
    }

    #[test]
    fn a_refusal_tells_when_the_quota_comes_back() {
        for (words, time) in [
            ("Your limit will reset in 4 days, 23 hours.", Some(10 + 119 * 3600)),
            ("It resets in 1h0m2.5s. Google says: no.", Some(10 + 3602)),
            ("Your limit will reset on Mar 1, 2028 00:00 UTC.", Some(1_835_481_600)),
            ("Wait for the reset in peace.", None),
        ] {
            assert_eq!(reset_time(words, 10), time, "{words}");
        }
    }

    #[test]
    fn another_text_has_no_groups() {
        assert_eq!(groups("- Quota\n  - Weekly: unknown\n  - 5%: (resets Jan 1, 0, 0:0 UTC)"), []);
    }
}
