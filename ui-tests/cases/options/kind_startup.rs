use operability::health_check;

#[health_check(kind = "startup", component = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
