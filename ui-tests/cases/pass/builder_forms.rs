use std::sync::atomic::AtomicBool;

use operability::Check;

async fn warm(_warm: &AtomicBool) {}

fn main() {
    let port = 5432;
    let _ = Check::lifecycle("cache", "warmth", warm);
    let _ = Check::liveness("cache", "lock", async |_warm: &AtomicBool| {});
    let _ = Check::dependency("orders", "port", move || async move { assert_ne!(port, 0) });
}
