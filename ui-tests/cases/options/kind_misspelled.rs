use operability::health_check;

#[health_check(kind = "livenes", component = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
