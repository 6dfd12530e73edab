use std::fmt;
use std::path::{self, PathBuf};

use url::Url;

use crate::Error;

/// Where an archive comes from. `Display` and `Debug` are safe to show.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Source {
    pub(crate) url: Url,
    /// Set if the URL names a local file.
    pub(crate) file: Option<PathBuf>,
}

impl Source {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        // The text itself stays out of errors: if it can't be parsed, neither can its password.
        let invalid = |reason: &str| Error::InvalidUrl(reason.to_owned());
        let is_file_url = text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("file:"));
        let url = if text.contains("://") || is_file_url {
            Url::parse(text).map_err(|error| invalid(&error.to_string()))?
        } else {
            let path = path::absolute(text).map_err(|_| invalid("it is empty or not a path"))?;
            let url =
                Url::from_file_path(&path).map_err(|()| invalid("it is not a file's path"))?;
            return Ok(Self { url, file: Some(path) });
        };
        let file = match url.scheme() {
            "http" | "https" => None,
            "file" => Some(url.to_file_path().map_err(|()| invalid("it names no local file"))?),
            other => return Err(invalid(&format!("the scheme {other:?} is not supported"))),
        };
        Ok(Self { url, file })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(path) => path.display().fmt(f),
            None => write!(f, "{}{}", self.url.origin().ascii_serialization(), self.url.path()),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
