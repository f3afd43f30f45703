use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", crate = "ops")]
async fn orders() {}

fn main() {}
