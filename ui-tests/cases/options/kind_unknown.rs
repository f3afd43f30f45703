use operability::health_check;

#[health_check(kind = "database", component = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
