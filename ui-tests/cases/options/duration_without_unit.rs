use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", timeout = "5")]
async fn orders() {}

fn main() {}
