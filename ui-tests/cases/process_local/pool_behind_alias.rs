use operability::health_check;

struct DbPool;
type Orders = DbPool;

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_orders: &Orders) {}

fn main() {}
