use operability::health_check;

struct DbPool(*const u8);

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders(_pool: &DbPool) {}

fn main() {}
