use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", interval = 10)]
async fn orders() {}

fn main() {}
