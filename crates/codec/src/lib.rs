//! Newline-delimited JSON frames over bytes, with a size limit
