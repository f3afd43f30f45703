use std::sync::atomic::AtomicBool;

use operability::health_check;

struct DbPool;

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_started: &AtomicBool, _pool: &DbPool) {}

fn main() {}
