use operability::health_check;

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_ping: &fn() -> bool) {}

fn main() {}
