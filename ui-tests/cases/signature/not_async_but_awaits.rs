use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
fn orders() {
    tokio::task::yield_now().await;
}

fn main() {}
