use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", timeout =)]
async fn orders() {}

fn main() {}
