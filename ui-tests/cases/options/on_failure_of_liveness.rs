use operability::health_check;

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity", on_failure = "warn")]
async fn orders() {}

fn main() {}
