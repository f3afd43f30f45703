use operability::health_check;

struct DbPool;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders(_pool: &mut DbPool) {}

fn main() {}
