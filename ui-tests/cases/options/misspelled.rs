use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", timout = "1s")]
async fn orders() {}

fn main() {}
