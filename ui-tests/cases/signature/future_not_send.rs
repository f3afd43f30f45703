use std::sync::Mutex;

use operability::health_check;

#[health_check(kind = "liveness", component = "orders", measurement = "lock")]
async fn orders(queue: &Mutex<Vec<u64>>) {
    let _queue = queue.lock().unwrap();
    tokio::task::yield_now().await;
}

fn main() {}
