//! The routes. Those under `/orders` need PostgreSQL, and the catalog doesn't.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use operability::Operability;
use serde::Serialize;
use sqlx::PgPool;

use crate::cache::Cache;
use crate::store::{self, in_time};

#[derive(Clone)]
struct Shop {
    pool: PgPool,
    cache: Option<Cache>,
}

pub(crate) fn app(ops: &Operability, pool: PgPool, cache: Option<Cache>) -> Router {
    let writes = post(place).route_layer(ops.requires(store::postgres_writable));
    Router::new()
        .route("/orders", writes.get(list))
        .route("/orders/{id}/item", get(item))
        .route_layer(ops.requires(store::postgres))
        .route("/catalog", get(Json(["tea", "coffee"])))
        .with_state(Shop { pool, cache })
}

#[derive(Serialize)]
struct Order {
    id: i64,
    item: String,
    shipped: bool,
}

#[tracing::instrument(skip_all)]
async fn list(State(shop): State<Shop>) -> Result<Json<Vec<Order>>, Unavailable> {
    let query = sqlx::query_as("select id, item, shipped from orders order by id desc limit 100");
    let rows = in_time(query.fetch_all(&shop.pool)).await?.into_iter();
    let orders = rows.map(|(id, item, shipped)| Order { id, item, shipped });
    Ok(Json(orders.collect()))
}

#[tracing::instrument(skip_all)]
async fn place(State(shop): State<Shop>, item: String) -> Result<Response, Unavailable> {
    let query = sqlx::query_scalar("insert into orders (item) values ($1) returning id");
    let id: i64 = in_time(query.bind(item).fetch_one(&shop.pool)).await?;
    tracing::info!(id, "placed");
    Ok((StatusCode::CREATED, Json(id)).into_response())
}

#[tracing::instrument(skip(shop))]
async fn item(State(shop): State<Shop>, Path(id): Path<i64>) -> Result<Response, Unavailable> {
    if let Some(cache) = &shop.cache
        && let Some(item) = cache.item(id).await
    {
        return Ok(item.into_response());
    }
    let query = sqlx::query_scalar("select item from orders where id = $1").bind(id);
    let item: Option<String> = in_time(query.fetch_optional(&shop.pool)).await?;
    if let (Some(cache), Some(item)) = (&shop.cache, &item) {
        cache.keep(id, item).await;
    }
    Ok(item.ok_or(StatusCode::NOT_FOUND).into_response())
}

/// For the requests that come in the seconds before the check has noticed an outage.
struct Unavailable;

impl From<anyhow::Error> for Unavailable {
    fn from(error: anyhow::Error) -> Self {
        tracing::warn!("{error}");
        Self
    }
}

impl IntoResponse for Unavailable {
    fn into_response(self) -> Response {
        (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")]).into_response()
    }
}
