use operability::health_check;

#[derive(Debug)]
struct Unreachable;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders() -> Result<(), Unreachable> {
    Err(Unreachable)
}

fn main() {}
