use axum::extract::State;
use operability::health_check;

struct DbPool;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders(State(_pool): State<DbPool>) {}

fn main() {}
