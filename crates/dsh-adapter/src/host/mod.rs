//! DSH's shapes, converted at the edge: requests in, chunks out.

pub(crate) mod card;
pub(crate) mod chunk;
mod links;
mod markdown;
pub(crate) mod mask;
pub(crate) mod request;
pub(crate) mod seed;
pub(crate) mod step;
pub(crate) mod turn;
