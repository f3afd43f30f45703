use operability::health_check;

#[health_check("dependency", component = "orders", measurement = "connectivity")]
async fn orders() {}

fn main() {}
