use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders(_url: &str) {}

fn main() {}
