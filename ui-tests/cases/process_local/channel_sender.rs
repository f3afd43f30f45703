use operability::health_check;
use tokio::sync::mpsc;

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_writer: &mpsc::Sender<String>) {}

fn main() {}
