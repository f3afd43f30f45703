use operability::health_check;

#[health_check(kind = "dependency", name = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
