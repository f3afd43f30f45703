use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", kind = "pressure")]
async fn orders() {}

fn main() {}
