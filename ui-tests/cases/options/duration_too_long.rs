use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", interval = "9000h")]
async fn orders() {}

fn main() {}
