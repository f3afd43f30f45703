use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async unsafe fn orders() {}

fn main() {}
