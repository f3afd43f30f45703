use operability::health_check;

#[health_check(kind = "dependency", component = "orders", measurement = "connectivity")]
async fn orders() {
    let _port: u16 = "5432";
}

fn main() {}
