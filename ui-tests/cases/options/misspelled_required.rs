use operability::health_check;

#[health_check(kind = "dependency", componnet = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
