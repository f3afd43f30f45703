use operability::health_check;

trait OrderStore {}

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders(_store: &impl OrderStore) {}

fn main() {}
