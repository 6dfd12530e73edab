//! The stored model catalog, which lets the picker be answered without a server.

use serde_json::json;

use super::context::Context;
use crate::google::models::Offer;
use crate::home;

pub(crate) fn stored(context: &Context) -> Offer {
    home::load(&context.home.model_catalog()).unwrap_or_default()
}

pub(crate) async fn update(context: &Context, offer: &Offer) {
    // The catalog is a cache: a turn doesn't fail for the want of it.
    if !offer.models.is_empty()
        && stored(context) != *offer
        && home::store(&context.home.model_catalog(), offer).is_ok()
    {
        context.tell_host("modelsChanged", json!({})).await;
    }
}
