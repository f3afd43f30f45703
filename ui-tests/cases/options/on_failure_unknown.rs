use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", on_failure = "restart")]
async fn orders() {}

fn main() {}
