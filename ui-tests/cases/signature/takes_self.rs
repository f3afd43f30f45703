use operability::health_check;

struct Orders;

impl Orders {
    #[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
    async fn ping(&self) {}
}

fn main() {}
