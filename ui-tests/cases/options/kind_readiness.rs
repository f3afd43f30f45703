use operability::health_check;

#[health_check(kind = "readiness", component = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
