use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity", if_provided = true)]
async fn orders() {}

fn main() {}
