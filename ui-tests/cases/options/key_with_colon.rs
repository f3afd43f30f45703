use operability::health_check;

#[health_check(kind = "dependency", component = "orders:primary", measurement = "connectivity")]
async fn orders() {}

fn main() {}
