use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", fail_after = 0)]
async fn orders() {}

fn main() {}
