use operability::health_check;

#[health_check(kind = "lifecycle", component = "orders", measurement = "connectivity", component_type = "Datastore")]
async fn orders() {}

fn main() {}
