use operability::health_check;

#[health_check(kind = "dependency", component = "orders")]
async fn orders() {}

fn main() {}
