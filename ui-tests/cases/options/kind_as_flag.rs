use operability::health_check;

#[health_check(liveness, component = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
