use operability::health_check;

struct DbPool;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders<'a>(_pool: &'a DbPool) {}

fn main() {}
