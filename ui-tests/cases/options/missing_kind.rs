use operability::health_check;

#[health_check(component = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
