use crate::pins::{RELEASES, Sizes};
use crate::source::Source;
use crate::{Error, Target};

const GOOGLE: &str = "https://dl.google.com/agy-extensions/releases";

/// The most that an archive, or a program in it, may measure when no size is pinned.
pub(crate) const MAX_UNPINNED_BYTES: u64 = 2 << 30;

/// A zip of the server: where it is, and what it must be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Archive {
    version: &'static str,
    target: Target,
    pub(crate) source: Source,
    sha256: String,
    pub(crate) sizes: Option<Sizes>,
}

impl Archive {
    /// Google's own archive of one of the [`versions`](crate::versions).
    ///
    /// # Errors
    /// The version is not pinned.
    pub fn pinned(version: &str, target: Target) -> Result<Self, Error> {
        let wanted = version.trim().trim_start_matches(['v', 'V']);
        let unknown = || Error::UnknownVersion(version.to_owned());
        let (version, pins) =
            RELEASES.iter().find(|(known, _)| *known == wanted).ok_or_else(unknown)?;
        let pin = pins.iter().find(|pin| pin.target == target).ok_or_else(unknown)?;
        let url = format!("{GOOGLE}/{}/agy-acp-server-{version}-{target}.zip", target.folder());
        let source = Source::parse(&url)?;
        Ok(Self { version, target, source, sha256: pin.sha256.to_owned(), sizes: Some(pin.sizes) })
    }

    /// Takes the same bytes from elsewhere: an `http`, `https` or `file` URL, or a local path.
    ///
    /// # Errors
    /// The text is none of those.
    pub fn with_url(self, url: &str) -> Result<Self, Error> {
        Ok(Self { source: Source::parse(url)?, ..self })
    }

    /// Expects another build, which is cached apart from the pinned one. In place of the pinned
    /// sizes, the zip and each program are held to 2 GiB.
    ///
    /// # Errors
    /// The text is not 64 hexadecimal digits, in either case.
    pub fn with_sha256(self, sha256: &str) -> Result<Self, Error> {
        let digits = sha256.trim().to_ascii_lowercase();
        if digits.len() != 64 || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::InvalidSha256);
        }
        let sizes = self.sizes.filter(|_| digits == self.sha256);
        Ok(Self { sha256: digits, sizes, ..self })
    }

    /// The whole URL, with any credentials. To show it, use [`location`](Self::location).
    pub fn url(&self) -> &str {
        self.source.url.as_str()
    }

    /// The URL without credentials and query, or the local path.
    pub fn location(&self) -> String {
        self.source.to_string()
    }

    /// The SHA-256 that the zip must have, in lower case.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// The zip's size in bytes, unless it is another build than the pinned one.
    pub fn size(&self) -> Option<u64> {
        self.sizes.map(|sizes| sizes.zip)
    }

    /// The version that was asked for. Another build keeps it as a label.
    pub fn version(&self) -> &str {
        self.version
    }

    /// The system that the programs run on.
    pub fn target(&self) -> Target {
        self.target
    }
}
