use std::io::{self, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

/// How much is read or written at a time.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// A file's SHA-256, in lower-case hexadecimal.
pub(crate) fn sha256_of(path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(CHUNK_BYTES, fs_err::File::open(path)?);
    let mut hasher = Sha256::new();
    io::copy(&mut file, &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}
