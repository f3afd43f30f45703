use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders() -> Result<u64, String> {
    Ok(1)
}

fn main() {}
