use operability::health_check;

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity", component_type = "datastore")]
async fn orders() {}

fn main() {}
