//! Releases of DSH, and where each comes from.

use std::{fmt, str::FromStr};

/// A release of DSH. The spelling of its version picks the registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    /// Such as `0.2.1rc2`: DeepSeek's single-file build.
    PyPi(String),
    /// Such as `0.2.0-rc.2`: the package `@deepseek-ai/dsh`.
    Npm(String),
}

/// The release that the tests run on unless told otherwise.
pub(crate) fn current() -> Host {
    Host::PyPi("0.2.1rc2".to_owned())
}

/// The releases that every test run covers.
pub(crate) fn supported() -> [Host; 2] {
    [current(), Host::PyPi("0.1.5rc1".to_owned())]
}

/// Whether DSH's `engines.node` admits this version of Node.
pub(crate) fn runs_on_node(version: &str) -> bool {
    let mut numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
    matches!((numbers.next(), numbers.next()), (Some(22), Some(19..)) | (Some(24..), _))
}

impl FromStr for Host {
    type Err = &'static str;

    fn from_str(version: &str) -> Result<Host, Self::Err> {
        // The version becomes a folder name and a package requirement.
        let plain = version.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
        if !plain || !version.starts_with(|c: char| c.is_ascii_digit()) {
            return Err("expected a version such as 0.2.1rc2 (PyPI) or 0.2.0-rc.2 (npm)");
        }
        let version = version.to_ascii_lowercase();
        Ok(if version.contains('-') { Host::Npm(version) } else { Host::PyPi(version) })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Host::PyPi(version) | Host::Npm(version)) = self;
        f.write_str(version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_picks_the_registry() {
        assert_eq!("0.2.1RC2".parse(), Ok(current()));
        assert_eq!("0.2.0-rc.2".parse(), Ok(Host::Npm("0.2.0-rc.2".to_owned())));
    }

    #[test]
    fn only_versions_are_accepted() {
        for text in ["", "latest", "0.2/../x", "0.2 --pre"] {
            assert!(text.parse::<Host>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn node_versions() {
        let admitted = ["20.20.2", "22.18.0", "22.19.0", "23.11.0", "24.0.0"].map(runs_on_node);
        assert_eq!(admitted, [false, false, true, false, true]);
    }
}
