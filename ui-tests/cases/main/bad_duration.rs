#[operability::main(shutdown_delay = "15s", grace_period = "60")]
async fn main() {}
