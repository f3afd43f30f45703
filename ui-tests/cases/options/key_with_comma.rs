use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "reads,writes")]
async fn orders() {}

fn main() {}
