#[operability::main(grace_period = "10s", shutdown_delay = "2s")]
async fn main() {}
