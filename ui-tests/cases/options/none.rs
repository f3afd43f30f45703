use operability::health_check;

#[health_check]
async fn orders() {}

fn main() {}
