//! DSH's shapes, converted at the edge: requests in, chunks out.

pub(crate) mod chunk;
pub(crate) mod request;
