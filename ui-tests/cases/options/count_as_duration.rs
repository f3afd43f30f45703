use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", recover_after = "10s")]
async fn orders() {}

fn main() {}
