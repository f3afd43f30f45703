use std::sync::Arc;

use operability::health_check;

struct DbPool;

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_pool: &Arc<DbPool>) {}

fn main() {}
