use operability::health_check;

struct DbPool;

#[health_check(kind = "lifecycle", component = "orders", measurement = "connectivity")]
async fn orders(_pool: &DbPool) {}

fn main() {}
