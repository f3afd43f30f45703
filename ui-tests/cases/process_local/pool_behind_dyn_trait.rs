use std::sync::Arc;

use operability::health_check;

trait OrderStore: Send + Sync {}

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_store: &Arc<dyn OrderStore>) {}

fn main() {}
