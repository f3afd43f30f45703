//! PostgreSQL, MySQL, MariaDB and SQLite through sqlx 0.9. Needs the feature `sqlx-0_9`.
//!
//! [`connectivity`] says whether the database answers, [`writable`] whether it also takes writes,
//! and [`saturation`] whether the pool is big enough.
//!
//! ```
//! use operability::{Outcome, checks::sqlx_0_9, health_check};
//! use sqlx::PgPool;
//!
//! #[health_check(kind = "dependency", component = "postgres", measurement = "connectivity")]
//! async fn postgres(pool: &PgPool) -> Outcome {
//!     sqlx_0_9::connectivity(pool).await
//! }
//!
//! #[health_check(kind = "pressure", component = "postgres", measurement = "pool")]
//! async fn postgres_pool(pool: &PgPool) -> Outcome {
//!     sqlx_0_9::saturation(pool, 90).await
//! }
//! ```

#[allow(
    clippy::duplicate_mod,
    reason = "each version compiles it against its own types"
)]
#[path = "sqlx/mod.rs"]
mod shared;

use ::sqlx;

pub use shared::{connectivity, saturation, writable};
