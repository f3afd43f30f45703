use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", interval = "0s")]
async fn orders() {}

fn main() {}
